package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/dashboard"
	"github.com/slipway-mcp/slipway/services/control"
)

// dashboardAddress is where browsers reach the dashboard.
func (n *node) dashboardAddress() (string, error) {
	switch {
	case n.dashboardURL != "":
		u, ok := parseSite(strings.TrimRight(n.dashboardURL, "/"))
		if !ok || u.Path != "" {
			return "", fmt.Errorf("%q cannot be --dashboard-url; give a scheme and a host, such as https://admin.example.com", n.dashboardURL)
		}
		return u.String(), nil
	case n.adminListen != "":
		return n.adminURL, nil
	}
	return strings.TrimRight(n.publicURL, "/"), nil
}

// linkedDashboard is the address for links that others see. That of an admin listener is not for them, unless it is given.
func (s *settings) linkedDashboard() string {
	if s.dashboardURL == "" && s.adminListen == "" {
		return s.publicURL
	}
	return s.dashboardURL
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
