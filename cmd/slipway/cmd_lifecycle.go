package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) restartCommand() *cobra.Command {
	var (
		discard bool
		member  string
	)
	cmd := &cobra.Command{
		Use:   "restart NAME",
		Short: "Replace a server's processes, rebuilding nothing",
		Long: `Replace a server's processes, rebuilding nothing. With --discard-data, only the instances whose data is on a node
that is gone are restarted: on another node, with an empty /data.`,
		Example: `  slipway restart weather
  slipway restart weather --discard-data --member ada`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) (err error) {
			var server client.Server
			done := "Restarted %s.\n"
			switch {
			case discard:
				done = "Discarded the stranded data of %s. The next call starts it with an empty /data.\n"
				server, err = api.DiscardData(ctx, args[0], member)
			case member != "":
				err = errors.New("--member goes with --discard-data; a restart is of every member's instance")
			default:
				server, err = api.Restart(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return c.print(server, done, server.Name)
		}),
	}
	cmd.Flags().BoolVar(&discard, "discard-data", false, "give up the data that is on a node that is gone")
	cmd.Flags().StringVar(&member, "member", "", "with --discard-data, only this member's (`name`)")
	return cmd
}

func (c *cli) stopCommand() *cobra.Command {
	return c.changeCommand("stop", "End a server's processes, and refuse its calls until start",
		"Stopped %s. It takes no calls until: slipway start %[1]s\n", (*client.Client).Stop)
}

func (c *cli) startCommand() *cobra.Command {
	return c.changeCommand("start", "Let a stopped server take calls again", "Started %s.\n", (*client.Client).Start)
}

func (c *cli) changeCommand(verb, short, done string, change func(*client.Client, context.Context, string) (client.Server, error)) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Example: "  slipway " + verb + " weather",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			server, err := change(api, ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(server, done, server.Name)
		}),
	}
}

func (c *cli) rmCommand() *cobra.Command {
	var purge bool
	cmd := &cobra.Command{
		Use:   "rm NAME",
		Short: "Remove a server",
		Long:  "End a server and free its releases. Unless purged, its /data can be restored for seven days.",
		Example: `  slipway rm weather
  slipway rm weather --purge`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			if err := api.Remove(ctx, args[0], purge); err != nil {
				return err
			}
			words := "Removed %s. For seven days, this brings its data back: slipway deploy SOURCE --name %[1]s --restore-data\n"
			if purge {
				words = "Removed %s and its data.\n"
			}
			return c.print(map[string]any{"name": args[0], "purged": purge}, words, args[0])
		}),
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "delete its data now")
	return cmd
}
