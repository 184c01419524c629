package control

import (
	"cmp"
	"context"
	"path"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Connect returns a client's configuration, with a new token that can only call tools.
func (c *Control) Connect(ctx context.Context, caller Caller, request client.ConnectRequest) (client.Connection, error) {
	team, err := c.manage(ctx, caller)
	if err != nil {
		return client.Connection{}, err
	}
	token := store.Token{Team: team.ID, Member: caller.Token.Member}
	if request.Server != "" {
		server, err := c.findServer(ctx, team, request.Server)
		if err != nil {
			return client.Connection{}, err
		}
		token.Server = server.Key
	}
	if request.Member != "" {
		member, err := c.findMember(ctx, team, request.Member)
		if err != nil {
			return client.Connection{}, err
		}
		token.Member = member.ID
	}
	secret, err := access.Mint(ctx, c.store, token)
	if err != nil {
		return client.Connection{}, err
	}
	endpoint := client.Endpoint{Type: "http", URL: c.url(team, request.Server), Headers: map[string]string{"Authorization": "Bearer " + secret}}
	return client.Connection{Servers: map[string]client.Endpoint{cmp.Or(request.Server, team.Name): endpoint}}, nil
}

// url is a server's endpoint, or with no server, the team's.
func (c *Control) url(team store.Team, server string) string {
	return c.cfg.PublicURL + path.Join("/t", team.Name, server, "mcp")
}
