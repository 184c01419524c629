package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/services/control"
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

// agents reads the operator's settings for the agent tools.
func (s *settings) agents(getenv func(string) string) (control.Agents, error) {
	read := func(name string, most int64) (int64, error) {
		text := getenv(name)
		if text == "" {
			return 0, nil
		}
		if value, err := strconv.ParseInt(text, 10, 64); err == nil && value > 0 && value <= most {
			return value, nil
		}
		return 0, fmt.Errorf("%s is %.70q; give a whole number from 1 to %d", name, text, most)
	}
	upload, badUpload := read("MCP_DEPLOY_MAX_UPLOAD_BYTES", 1<<40)
	concurrent, badConcurrent := read("MCP_DEPLOY_MAX_CONCURRENT", 1000)
	return control.Agents{Off: s.noAgentTools, MaxUpload: upload, MaxConcurrent: int(concurrent), Version: version()}, cmp.Or(badUpload, badConcurrent)
}
