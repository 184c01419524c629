package gateway

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/mcp"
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
