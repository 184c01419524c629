package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/dashboard"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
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

// dashboardAddress is where browsers reach the dashboard.
func (n *node) dashboardAddress() (string, error) {
	switch {
	case n.dashboardURL != "":
		u, err := url.Parse(strings.TrimRight(n.dashboardURL, "/"))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.Path != "" || strings.ContainsAny(n.dashboardURL, "?#@") {
			return "", fmt.Errorf("%q cannot be --dashboard-url; give a scheme and a host, such as https://admin.example.com", n.dashboardURL)
		}
		return u.String(), nil
	case n.adminListen != "":
		return n.doors[1].url, nil
	}
	return strings.TrimRight(n.publicURL, "/"), nil
}

// addDashboard adds the dashboard to control's other routes.
func (n *node) addDashboard(routes map[string]http.Handler, c *control.Control, address string) error {
	d, err := dashboard.New(dashboard.Config{
		API: c.Handler(), URL: address, PublicURL: strings.TrimRight(n.publicURL, "/"),
		OIDC: n.oidc.Issuer != "", Draining: c.Draining(), Log: n.log.With("service", "control"),
	})
	if err != nil {
		return err
	}
	routes["/"] = mounted{d, d.Patterns()}
	if n.oidc.Issuer != "" { // it is public, and names the dashboard's address
		routes["GET "+dashboard.CallbackPath] = http.HandlerFunc(d.Callback)
	}
	return nil
}
