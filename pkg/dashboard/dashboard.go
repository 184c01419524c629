// Package dashboard is the platform's pages for browsers. It holds no authority of its own: it calls
// the API in process, with the visitor's token. docs/dashboard.md says how to add a page.
package dashboard

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate -include-version=false

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/slipway-mcp/slipway/pkg/client"
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config is what the dashboard needs.
type Config struct {
	API http.Handler
	// URL is where browsers reach the dashboard, and PublicURL where they reach Callback. Neither ends in a slash.
	// No link is ever made from a request's Host, which a page that rebinds its name would choose.
	URL, PublicURL string
	// OIDC says that there is an identity provider.
	OIDC bool
	// Draining is closed when live updates are to end.
	Draining <-chan struct{}
	Log      *slog.Logger
}

// Dashboard serves everything under / that nothing else does.
type Dashboard struct {
	cfg      Config
	mux      *http.ServeMux
	patterns []string
	origins  *http.CrossOriginProtection
	cookies  cookies
	assets   assets
}

// New returns a dashboard with all of its pages.
func New(cfg Config) (*Dashboard, error) {
	address, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, err
	}
	d := &Dashboard{cfg: cfg, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), cookies: newCookies(address)}
	// Behind a proxy that changes Host, a browser that sends only Origin would seem foreign.
	if err := d.origins.AddTrustedOrigin(address.Scheme + "://" + address.Host); err != nil {
		return nil, fmt.Errorf("%q cannot be the dashboard's URL: %w", cfg.URL, err)
	}
	if d.assets, err = loadAssets(); err != nil {
		return nil, err
	}
	d.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { d.begin(w, r).fail(errNoPage()) })
	d.open("GET /assets/{file}", d.assets.serve)

	d.signInRoutes()
	d.oidcRoutes()
	d.serversRoutes()
	d.serverRoutes()
	d.addRoutes()
	d.deploymentRoutes()
	d.membersRoutes()
	d.tokensRoutes()
	d.auditRoutes()
	return d, nil
}

func errNoPage() error {
	return client.Errorf(client.NotFound, "there is no page at this address; check it, or start from your servers")
}

// Patterns lists the routes.
func (d *Dashboard) Patterns() []string { return d.patterns }

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	d.mux.ServeHTTP(w, r)
}

func protect(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "same-origin") // with no-referrer, a form's Origin would be null
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}
