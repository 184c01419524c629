package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) connectCommand() *cobra.Command {
	var request client.ConnectRequest
	cmd := &cobra.Command{
		Use:   "connect [NAME]",
		Short: "Print a configuration to paste into an MCP client",
		Long: `Print a configuration to paste into an MCP client. It holds a new token that can only call
that server, or with no name the team's servers, and that cannot be shown again.`,
		Example: `  slipway connect weather > .mcp.json
  slipway connect weather --member support`,
		Args: takes(0, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			if len(args) == 1 {
				request.Server = args[0]
			}
			connection, err := api.Connect(ctx, request)
			if err != nil {
				return err
			}
			return c.out.document(connection)
		}),
	}
	cmd.Flags().StringVar(&request.Member, "member", "", "the member whose token it is (default: you)")
	return cmd
}
