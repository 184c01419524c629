package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func (c *cli) configCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "config",
		Short: "List and change a server's settings",
		Long: `List and change a server's settings. None is secret.

  args          the server's arguments; restarts it
  shared        true for one instance for everyone; restarts it
  auto-deploy   push, checks or off
  hidden-tools  tools that clients can neither list nor call
  team-keys     the team's secrets that the server gets; restarts it
  member-keys   variables that each member sets for themselves; restarts it`,
		Example: "  slipway config set weather auto-deploy checks",
	}, c.configLsCommand(), c.settingsCommand(&cobra.Command{
		Use:   "set NAME KEY [--] VALUE...",
		Short: "Replace a setting",
		Example: `  slipway config set weather args -- --units metric
  slipway config set weather hidden-tools delete_station reset`,
		Args: takes(3, math.MaxInt),
	}, func(request *client.SettingsRequest, args []string) error {
		return setConfig(request, args[0], args[1:])
	}), c.settingsCommand(&cobra.Command{
		Use:     "rm NAME KEY...",
		Short:   "Put settings back to their defaults",
		Example: "  slipway config rm weather args",
		Args:    takes(2, math.MaxInt),
	}, func(request *client.SettingsRequest, keys []string) (err error) {
		for _, key := range keys {
			err = errors.Join(err, setConfig(request, key, []string{}))
		}
		return err
	}))
}

// setConfig puts a setting in a request. No values stand for its default.
func setConfig(request *client.SettingsRequest, key string, values []string) error {
	switch key {
	case "args":
		request.Args = values
	case "hidden-tools":
		request.Hidden = values
	case "team-keys":
		request.TeamKeys = values
	case "member-keys":
		request.MemberKeys = values
	case "shared":
		if len(values) > 1 || len(values) == 1 && values[0] != "true" && values[0] != "false" {
			return errors.New("shared is true or false")
		}
		request.Shared = new(len(values) == 1 && values[0] == "true")
	case "auto-deploy":
		if len(values) > 1 {
			return errors.New("auto-deploy is one of push, checks and off")
		}
		request.AutoDeploy = new(deployment.AutoDeploy)
		if len(values) == 1 {
			*request.AutoDeploy = deployment.AutoDeploy(values[0])
		}
	default:
		return fmt.Errorf("there is no setting %.24q; use args, shared, auto-deploy, hidden-tools, team-keys or member-keys, "+
			"and slipway secret for variables", key)
	}
	return nil
}

func (c *cli) configLsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls NAME",
		Short:   "List a server's settings",
		Example: "  slipway config ls weather",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			s, err := api.Status(ctx, args[0])
			if err != nil {
				return err
			}
			if c.json {
				return c.out.document(map[string]any{
					"args": append([]string{}, s.Args...), "shared": s.Shared,
					"auto-deploy": s.AutoDeploy.Mode, "hidden-tools": append([]string{}, s.Hidden...),
					"team-keys": append([]string{}, s.TeamKeys...), "member-keys": append([]string{}, s.MemberKeys...),
				})
			}
			c.out.table([][]string{
				{"args", fmt.Sprintf("%q", s.Args) + pendingMark(s, "args")},
				{"shared", strconv.FormatBool(s.Shared) + pendingMark(s, "shared")},
				{"auto-deploy", string(s.AutoDeploy.Mode)},
				{"hidden-tools", fmt.Sprintf("%q", s.Hidden)},
				{"team-keys", fmt.Sprintf("%q", s.TeamKeys)},
				{"member-keys", fmt.Sprintf("%q", s.MemberKeys) + pendingMark(s, "member-keys")},
			})
			return nil
		}),
	}
}

// settingsCommand completes a command that changes the settings of the server in its first argument.
// fill gets the other arguments.
func (c *cli) settingsCommand(cmd *cobra.Command, fill func(*client.SettingsRequest, []string) error) *cobra.Command {
	var (
		request client.SettingsRequest
		noWait  bool
	)
	cmd.RunE = c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
		if err := fill(&request, args[1:]); err != nil {
			return err
		}
		reply, err := api.Configure(ctx, args[0], request)
		if err != nil {
			return err
		}
		server, d := reply.Server, reply.Deployment
		switch {
		case !reply.Opened && server.Release == 0:
			return c.print(server, "Saved, for the next deployment of %s.\n", server.Name)
		case !reply.Opened:
			return c.print(server, "Saved. Nothing was restarted.\n")
		case d.Release == 0:
			c.commentary().printf("Starting the deployment of %s that was under way again, with the change\n", server.Name)
		case d.Release != server.Release:
			c.commentary().printf("Trying the change on release %d of %s, which is not live yet\n", d.Release, server.Name)
		default:
			c.commentary().printf("Trying the change on release %d of %s\n", d.Release, server.Name)
		}
		return c.conclude(ctx, api, reply.Server, noWait)
	})
	cmd.Flags().BoolVar(&request.Live, "live", false, "use the live release, even if a later one failed to start")
	addNoWait(cmd, &noWait)
	return cmd
}

func pendingMark(server client.Server, setting string) string {
	if slices.Contains(server.Pending, setting) {
		return " (pending)"
	}
	return ""
}
