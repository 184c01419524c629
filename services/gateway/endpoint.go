package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// endpoint is what a URL stands for: one server, or all of a team's that a token may call.
type endpoint interface {
	id() string
	// greeting is the result of initialize, but for its version.
	greeting(ctx context.Context) (string, error)
	// send returns the response to a request.
	send(c *call, m mcp.Message) (string, error)
	// servers returns those behind the endpoint now, and whether it still exists.
	servers() ([]*server, bool)
	// offers narrows a filter to the changes that the endpoint has.
	offers(wanted filter) filter
}

// errNoEndpoint is the same for what does not exist and what a token may not know about.
var errNoEndpoint = refuse(http.StatusNotFound, mcp.CodeUnavailable, "this token has no team or server at this URL; get both from slipway connect")

func (g *Gateway) find(ctx context.Context, token *store.Token, teamName, serverName string) (endpoint, error) {
	team, err := g.names.Get(ctx, store.TeamKey(teamName), 0)
	if err != nil {
		return nil, hide(err)
	}
	if !access.Sees(token, team.Value, "") {
		return nil, errNoEndpoint
	}
	if !access.May(token, access.Call, team.Value, "") {
		return nil, errMayNotCall
	}
	if serverName != "" {
		s, err := g.named(ctx, token, team.Value, serverName)
		if err != nil {
			return nil, hide(err)
		}
		return serverEndpoint{g, s}, nil
	}
	select {
	case <-g.servers.Ready():
		return teamEndpoint{g, token, team.Value}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func hide(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return errNoEndpoint
	}
	return err
}

// named returns a team's server, or store.ErrNotFound unless the token may call it.
func (g *Gateway) named(ctx context.Context, token *store.Token, team, name string) (*server, error) {
	id, err := g.names.Get(ctx, store.ServerKey(team, name), 0)
	if err != nil {
		return nil, err
	}
	s, err := g.servers.Get(ctx, id.Value, 0)
	if err == nil && s.Value.Unavailable() != nil { // the mirror may be a moment behind a deploy or a start
		s, err = g.servers.Get(ctx, id.Value, s.Revision+1)
	}
	if err == nil && (s.Value.Removed != nil || !access.May(token, access.Call, s.Value.Team, s.Key)) {
		return nil, store.ErrNotFound
	}
	return s, err
}

// serverEndpoint is one server, as it is.
type serverEndpoint struct {
	gateway *Gateway
	server  *server
}

func (e serverEndpoint) id() string { return e.server.Key }

func (e serverEndpoint) greeting(ctx context.Context) (string, error) {
	index, err := e.gateway.index(ctx, e.server)
	if err != nil {
		return "", err
	}
	return index.greeting, nil
}

func (e serverEndpoint) send(c *call, m mcp.Message) (string, error) { return c.forward(e.server, m) }

func (e serverEndpoint) servers() ([]*server, bool) {
	s := e.gateway.servers.Peek(e.server.Key)
	if s == nil || s.Value.Removed != nil {
		return nil, false
	}
	return []*server{s}, true
}

func (serverEndpoint) offers(wanted filter) filter { return wanted }
