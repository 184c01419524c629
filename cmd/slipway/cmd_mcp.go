package main

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the tools by which a coding agent deploys, on stdio",
		Long: `Serve the tools by which a coding agent deploys, on stdio. They act on a running platform, with
SLIPWAY_TOKEN or else the token in client.json, and can deploy any folder that you can read.`,
		Example: "  claude mcp add slipway -- slipway mcp",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			// There is one caller, who may have one deploy.
			cfg := agent.Config{API: api, Version: version(), MaxUpload: client.MaxUpload, MaxConcurrent: 1}
			return agent.NewServer(ctx, cfg).Run(ctx, &mcp.StdioTransport{})
		}),
	}
}
