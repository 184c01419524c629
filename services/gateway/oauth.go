package gateway

import (
	"encoding/json"
	"net/http"
	"path"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const metadataPrefix = "/.well-known/oauth-protected-resource"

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
