package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func (c *cli) planCommand() *cobra.Command {
	var flags sourceFlags
	cmd := &cobra.Command{
		Use:   "plan SOURCE",
		Short: "Show what a deploy would do, and why",
		Long: "Show what a deploy would do, and why. It runs none of the source and needs no platform.\n" +
			"If one is running, it reads a GitHub repository, with the access that a deploy would have.\n\n" + sourceHelp,
		Example: `  slipway plan .
  slipway plan owner/repo --ref v2 --dir packages/server`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := flags.parse(args[0])
			if err != nil {
				return err
			}
			// So that an interrupted plan removes its temporary folder.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			plan, err := c.plan(ctx, source)
			if err != nil {
				return err
			}
			return c.print(plan, "%s", plan)
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

// plan leaves a repository to the platform if there is one, since a deploy would use its credentials and links.
func (c *cli) plan(ctx context.Context, source deployment.Source) (none deployment.Plan, err error) {
	if api, err := c.api(); err == nil && source.Kind == deployment.GitHub {
		planned, err := api.Plan(ctx, client.PlanRequest{Source: source})
		switch {
		case planned.Plan != nil:
			return *planned.Plan, nil
		case planned.Error != nil:
			return none, planned.Error
		case ctx.Err() != nil:
			return none, ctx.Err()
		case client.CodeOf(err) != client.Unreachable:
			c.notes.printf("slipway: planning here, as the platform did not: %v\n", err)
		}
	}
	github, err := readGitHub(c.data, os.Getenv)
	if err != nil {
		return none, err
	}
	return fetcher.Plan(ctx, github.GitHub, source)
}
