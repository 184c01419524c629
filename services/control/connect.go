package control

import (
	"cmp"
	"context"
	"path"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Connect returns a client's configuration, with a new token that can only call tools.
func (c *Control) Connect(ctx context.Context, caller Caller, request client.ConnectRequest) (client.Connection, error) {
	wanted := client.TokenRequest{Name: "connect", Member: request.Member, Scope: store.ScopeCall, Expires: request.Expires}
	if request.Server != "" {
		wanted.Servers = []string{request.Server}
	}
	token, err := c.AddToken(ctx, caller, wanted)
	if err != nil {
		return client.Connection{}, err
	}
	endpoint := client.Endpoint{Type: "http", URL: c.url(store.Team{Name: token.Team}, request.Server), Headers: map[string]string{"Authorization": "Bearer " + token.Secret}}
	return client.Connection{Servers: map[string]client.Endpoint{cmp.Or(request.Server, token.Team): endpoint}}, nil
}

// url is a server's endpoint, or with no server, the team's.
func (c *Control) url(team store.Team, server string) string {
	return c.cfg.PublicURL + path.Join("/t", team.Name, server, "mcp")
}
