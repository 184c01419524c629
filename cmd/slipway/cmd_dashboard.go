package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) dashboardCommand() *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs you in to the dashboard",
		Long: `Print a link that signs you in to the dashboard, and on a terminal, open it in your browser.
The link works once, within ten minutes. The browser may then do what your token may, for twelve hours.`,
		Example: "  slipway dashboard\n  slipway dashboard --team research --no-open",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			link, err := api.SignInLink(ctx)
			if err != nil {
				return err
			}
			web := strings.HasPrefix(link.URL, "http://") || strings.HasPrefix(link.URL, "https://")
			if web && !noOpen && !c.json && c.out.width() > 0 {
				openBrowser(link.URL)
			}
			return c.print(link, "%s\n", link.URL)
		}),
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return cmd
}
