package control

import (
	"cmp"
	"context"
	"path"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Connect returns a client's configuration, with a new token that can only call tools, or with none if the client can sign in.
func (c *Control) Connect(ctx context.Context, caller Caller, request client.ConnectRequest) (client.Connection, error) {
	if request.Agent {
		return c.connectAgent(ctx, caller, request)
	}
	var servers []string
	if request.Server != "" {
		servers = []string{request.Server}
	}
	connection := func(team string, headers map[string]string) client.Connection {
		endpoint := client.Endpoint{Type: "http", URL: c.url(store.Team{Name: team}, request.Server), Headers: headers}
		return client.Connection{Servers: map[string]client.Endpoint{cmp.Or(request.Server, team): endpoint}}
	}
	if c.cfg.SignIn != nil && !request.WithToken && request.Member == "" && request.Expires == "" {
		team, _, err := c.reach(ctx, caller, servers)
		return connection(team.Name, nil), err
	}
	token, err := c.AddToken(ctx, caller, client.TokenRequest{Name: "connect", Member: request.Member, Scope: store.ScopeCall, Servers: servers, Expires: request.Expires})
	return connection(token.Team, map[string]string{"Authorization": "Bearer " + token.Secret}), err
}

// url is a server's endpoint, or with no server, the team's.
func (c *Control) url(team store.Team, server string) string {
	return c.cfg.PublicURL + path.Join("/t", team.Name, server, "mcp")
}
