package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func (c *cli) upCommand() *cobra.Command {
	var (
		s      settings
		deploy string
	)
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the whole platform in one process",
		Long: `Run the whole platform in one process, with all of its state in the data folder.
It logs JSON lines to stderr, at the level in LOG_LEVEL. Ctrl-C or SIGTERM lets calls finish, then stops it.

For private repositories and push to deploy, set SLIPWAY_GITHUB_TOKEN, or first run slipway github setup.`,
		Example: `  slipway up --deploy owner/repo
  slipway up --data /var/lib/slipway --public-url https://mcp.example.com`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := sandbox.Supervise(); err != nil {
				return err
			}
			var first deployment.Source
			if deploy != "" {
				if first, err = new(sourceFlags).parse(deploy); err != nil {
					return err
				}
			}
			return c.runNode(cmd.Context(), s, bus.Services(), func(ctx context.Context, n *node) error { return c.greet(ctx, n, first) })
		},
	}
	cmd.Flags().StringVar(&deploy, "deploy", "", "deploy this `SOURCE` once up, and print a client's configuration")
	s.add(cmd.Flags())
	return cmd
}

// greet says where the platform is, and deploys the first source if there is one.
func (c *cli) greet(ctx context.Context, n *node, first deployment.Source) error {
	link := c.operatorLink(ctx)
	if c.json {
		if err := c.out.record(map[string]string{"url": n.publicURL, "data": c.data, "sign_in": link}); err != nil {
			return err
		}
	} else {
		c.out.printf("slipway is up at %s, with its data in %s\n", n.publicURL, c.data)
		c.out.printf("Sign in to the dashboard: %s\n", cmp.Or(link, "run slipway dashboard"))
	}
	if first.Kind == "" {
		return nil
	}
	return c.deployFirst(ctx, first)
}

// deployFirst deploys as the operator, and prints a client's configuration.
func (c *cli) deployFirst(ctx context.Context, first deployment.Source) error {
	show := c.commentary()
	l, err := readLogin(c.data)
	if err != nil {
		return err
	}
	api := client.New(l.URL, l.Token, c.team)
	server, err := openDeployment(ctx, api, client.DeployRequest{Source: first}, show)
	if err != nil {
		return err
	}
	// Plain lines, since the log shares the terminal.
	if server, err = awaitDeployment(ctx, api, server, newProgress(show, false)); err != nil {
		return err
	}
	if err := outcome(server.Deployment); err != nil {
		return err
	}
	connection, err := api.Connect(ctx, client.ConnectRequest{Server: server.Name})
	if err != nil {
		return err
	}
	if c.json {
		return c.out.record(connection)
	}
	show.printf("\n%s\nPaste this into your MCP client's configuration:\n\n", liveLine(server))
	return c.out.document(connection)
}

// operatorLink returns none unless a person or a program is reading: a service's journal would keep it.
func (c *cli) operatorLink(ctx context.Context) string {
	if !c.json && c.out.width() == 0 {
		return ""
	}
	var link client.SignInLink
	l, err := readLogin(c.data)
	if err == nil {
		link, err = client.New(l.URL, l.Token, store.DefaultTeam).SignInLink(ctx)
	}
	if err != nil && ctx.Err() == nil {
		c.notes.printf("slipway: no sign-in link: %v\n", err)
	}
	return link.URL
}
