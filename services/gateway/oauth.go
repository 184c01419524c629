package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const metadataPrefix = "/.well-known/oauth-protected-resource"

var errMayNotCall = refuse(http.StatusForbidden, mcp.CodeUnavailable, "this token may not call tools; get one that may with slipway connect")

// MetadataRoutes serve each endpoint's RFC 9728 document.
func (g *Gateway) MetadataRoutes() map[string]http.Handler {
	routes := map[string]http.Handler{}
	for _, pattern := range g.Patterns() {
		routes[metadataPrefix+pattern] = http.HandlerFunc(g.serveMetadata)
	}
	return routes
}

// oauthPath is the path of the endpoint that a request is about, or "" if OAuth does not apply to it.
// Whether it exists is not looked at, so strangers learn no names.
func (g *Gateway) oauthPath(r *http.Request) string {
	team, server := r.PathValue("team"), r.PathValue("server")
	if g.provider == nil || deployment.ValidateName(team) != nil || server != "" && deployment.ValidateName(server) != nil {
		return ""
	}
	return path.Join("/t", team, server, "mcp")
}

func (g *Gateway) serveMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Allow-Headers", "*")
	switch endpoint := g.oauthPath(r); {
	case endpoint == "":
		http.Error(w, "there is no sign-in here; get a token with slipway connect", http.StatusNotFound)
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{ // fails only if the client has left
			"resource":                 g.publicURL + endpoint,
			"authorization_servers":    []string{g.provider.Issuer},
			"scopes_supported":         []string{g.provider.Scope},
			"bearer_methods_supported": []string{"header"},
		})
	}
}

// admit finds who a request is from and its endpoint, or sets the challenge that tells its client what to do.
func (c *call) admit() (err error) {
	r := c.request
	var at access.Resource
	endpoint := c.oauthPath(r)
	if endpoint != "" {
		at = access.Resource{Provider: c.provider, URL: c.publicURL + endpoint, Team: r.PathValue("team"), Audit: c.platform.Audit}
	}
	if c.token, err = c.guard.AuthenticateAt(r.Context(), r.Header, at); err == nil {
		c.endpoint, err = c.find(r.Context(), &c.token.Token, r.PathValue("team"), r.PathValue("server"))
	}
	status, code := http.StatusUnauthorized, "invalid_token"
	switch _, refused := errors.AsType[access.Refusal](err); {
	case errors.Is(err, access.ErrNoGroup): // no challenge, as signing in again would not help
		return refuse(http.StatusForbidden, mcp.CodeUnavailable, "%v", err)
	case errors.Is(err, access.ErrScope), errors.Is(err, errMayNotCall):
		status, code = http.StatusForbidden, "insufficient_scope"
	case !refused:
		return err
	}
	challenge := `Bearer realm="slipway"`
	if endpoint != "" {
		challenge += fmt.Sprintf(", resource_metadata=%q, scope=%q", c.publicURL+metadataPrefix+endpoint, c.provider.Scope)
		if r.Header.Get("Authorization") != "" {
			challenge += fmt.Sprintf(", error=%q", code)
		}
	}
	if status == http.StatusUnauthorized || endpoint != "" {
		c.reply.w.Header().Set("WWW-Authenticate", challenge)
	}
	return refuse(status, mcp.CodeUnavailable, "%v", err)
}
