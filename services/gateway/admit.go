package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

var errMayNotCall = refuse(http.StatusForbidden, mcp.CodeUnavailable, "this token may not call tools; get one that may with slipway connect")

// admit finds who a request is from, and its endpoint.
func (c *call) admit() (err error) {
	r := c.request
	team, server := r.PathValue("team"), r.PathValue("server")
	var at access.Resource
	if path := c.oauthPath(r); path != "" {
		at = access.Resource{Provider: c.provider, URL: c.publicURL + path, Team: team, Audit: c.platform.Audit}
	}
	c.token, err = c.guard.AuthenticateAt(r.Context(), r.Header, at)
	if err != nil {
		return c.challenge(err)
	}
	c.endpoint, err = c.find(r.Context(), &c.token.Token, team, server)
	if err != nil {
		return c.challenge(err)
	}
	return nil
}

// challenge gives the refusal of a credential its status, and the header that tells the client what to do.
// Any other error stays as it is.
func (c *call) challenge(err error) error {
	_, refused := errors.AsType[access.Refusal](err)
	status, code := http.StatusUnauthorized, "invalid_token"
	switch {
	case errors.Is(err, access.ErrNoGroup): // no header, as signing in again would not help
		return refuse(http.StatusForbidden, mcp.CodeUnavailable, "%v", err)
	case errors.Is(err, access.ErrScope), errors.Is(err, errMayNotCall):
		status, code = http.StatusForbidden, "insufficient_scope"
	case !refused:
		return err
	}
	challenge := `Bearer realm="slipway"`
	path := c.oauthPath(c.request)
	if path != "" {
		challenge += fmt.Sprintf(", resource_metadata=%q, scope=%q", c.publicURL+metadataPrefix+path, c.provider.Scope)
		if c.request.Header.Get("Authorization") != "" {
			challenge += fmt.Sprintf(", error=%q", code)
		}
	}
	if status == http.StatusUnauthorized || path != "" {
		c.reply.w.Header().Set("WWW-Authenticate", challenge)
	}
	return refuse(status, mcp.CodeUnavailable, "%v", err)
}

// errNoEndpoint is the same for what does not exist and what a token may not know about.
var errNoEndpoint = refuse(http.StatusNotFound, mcp.CodeUnavailable, "this token has no team or server at this URL; get both from slipway connect")

// find returns the endpoint that a URL names, if the token may call it.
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
