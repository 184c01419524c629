package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// allowedOrigins spells each URL's origin as a browser would send it.
func allowedOrigins(publicURL string, others []string) (map[string]bool, error) {
	if publicURL != "" {
		others = append([]string{publicURL}, others...)
	}
	origins := map[string]bool{}
	for _, text := range others {
		u, err := url.Parse(strings.ToLower(strings.TrimSpace(text)))
		if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") {
			return nil, fmt.Errorf("%q is not an origin; give a scheme and one host, as in https://app.example.com", text)
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		origins[u.Scheme+"://"+strings.TrimSuffix(u.Host, defaultPort)] = true
	}
	return origins, nil
}

// checkOrigin refuses a foreign page, and tells the browser of an allowed one that it may go on.
// Host is no guide, since DNS rebinding makes it agree with Origin.
func (g *Gateway) checkOrigin(header http.Header, r *http.Request) error {
	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return nil
	}
	if len(origins) > 1 || !g.origins[origins[0]] {
		return refuse(http.StatusForbidden, mcp.CodeInvalidRequest, "pages of the origin %.200q may not call slipway; its operator can allow them", origins[0])
	}
	header.Set("Access-Control-Allow-Origin", origins[0])
	header.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
	header.Set("Vary", "Origin")
	if r.Method == http.MethodOptions {
		header.Set("Access-Control-Allow-Methods", allowedMethods)
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	}
	return nil
}
