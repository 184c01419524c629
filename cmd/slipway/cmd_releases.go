package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) redeployCommand() *cobra.Command {
	var noWait bool
	cmd := &cobra.Command{
		Use:   "redeploy NAME",
		Short: "Fetch and build a server afresh, with no cache",
		Long: `Resolve a server's ref again, download it and build it with no cache, then replace its processes.
A folder or an archive is built as it was uploaded. This ends a pause of auto-deploy.`,
		Example: "  slipway redeploy weather",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			server, err := api.Redeploy(ctx, args[0])
			if err != nil {
				return err
			}
			c.commentary().printf("Redeploying %s from %s\n", server.Name, server.Source)
			return c.conclude(ctx, api, server, noWait)
		}),
	}
	addNoWait(cmd, &noWait)
	return cmd
}

func (c *cli) rollbackCommand() *cobra.Command {
	var (
		request client.RollbackRequest
		noWait  bool
	)
	cmd := &cobra.Command{
		Use:   "rollback NAME [RELEASE]",
		Short: "Make an earlier release live, with no build",
		Long: `Make a kept release live, by default the one before the live one. It runs with today's settings.
Auto-deploy is paused until the next deploy or redeploy.`,
		Example: `  slipway rollback weather
  slipway rollback weather 12`,
		Args: cobra.MatchAll(takes(1, 2), func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 2 {
				if request.Release, err = strconv.Atoi(args[1]); err != nil || request.Release < 1 {
					return fmt.Errorf("%.70q is not the number of a release; see slipway releases %s", args[1], args[0])
				}
			}
			return nil
		}),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			server, err := api.Rollback(ctx, args[0], request)
			if err != nil {
				return err
			}
			show, d := c.commentary(), server.Deployment
			show.printf("Rolling %s back to release %d\n", server.Name, d.Release)
			if len(d.Drift) > 0 {
				show.printf("It gets today's settings. Changed since it was live: %s\n", strings.Join(d.Drift, ", "))
			}
			if server.AutoDeploy.Paused {
				show.printf("Auto-deploy is %s\n", pauseLine(server))
			}
			return c.conclude(ctx, api, server, noWait)
		}),
	}
	addNoWait(cmd, &noWait)
	return cmd
}

func (c *cli) releasesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "releases NAME",
		Short:   "List the releases that a server can be rolled back to",
		Example: "  slipway releases weather",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			releases, err := api.Releases(ctx, args[0])
			if err != nil {
				return err
			}
			if c.json || len(releases) == 0 {
				return c.print(releases, "No release of %s has been live; see slipway status %[1]s\n", args[0])
			}
			rows := [][]string{{"RELEASE", "CREATED", "BY", "COMMIT", "TOOLS", "CHANGES"}}
			for _, r := range releases {
				if r.Version != "" {
					rows[0][3] = "VERSION"
				}
				number := strconv.Itoa(r.Number)
				if r.Live {
					number += " (live)"
				}
				commit := strings.TrimSpace(fmt.Sprintf("%.7s %s", cmp.Or(r.Commit.SHA, "-"), oneLine(r.Commit.Message, 40)))
				rows = append(rows, []string{
					number, localTime(r.Created), string(r.Trigger), cmp.Or(r.Version, commit), strconv.Itoa(r.Tools), cmp.Or(r.Changes.String(), "-"),
				})
			}
			c.out.table(rows)
			return nil
		}),
	}
}
