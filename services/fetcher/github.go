package fetcher

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// DefaultAPI is github.com's.
const DefaultAPI = "https://api.github.com"

// GitHub says where GitHub is and how to sign in. The zero value reads public
// repositories on github.com.
type GitHub struct {
	APIURL string
	AppID  int64
	AppKey []byte // PEM
	Token  string // a personal token, for repositories without the App
}

// CheckToken asks whether GitHub accepts the token, by a call that every kind of token may make and that costs nothing.
func (g GitHub) CheckToken(ctx context.Context) error {
	c, err := newClient(g)
	if err != nil {
		return err
	}
	defer c.close()
	_, err = get(ctx, c.through(c.api).WithAuthToken(c.Token), "rate_limit", nil)
	if err != nil && status(err) != http.StatusNotFound { // an Enterprise Server may have no rate limits
		return c.explain(err, deployment.Source{})
	}
	return nil
}

// A client reaches repositories with the best credential for each.
type client struct {
	GitHub
	pool     *http.Transport
	api      apiOnly
	download *http.Client // it carries no credential

	opened     *sync.Map    // of repository, by address
	allowances *sync.Map    // of *allowance, by installation
	confined   *confinement // nil if it may use its credentials for any owner
}

func newClient(g GitHub) (*client, error) {
	g.APIURL = cmp.Or(g.APIURL, DefaultAPI)
	g.Token = strings.TrimSpace(g.Token)
	enterprise, err := github.NewClient(nil).WithEnterpriseURLs(strings.TrimSuffix(g.APIURL, "/"), "")
	if err != nil || enterprise.BaseURL.Host == "" || !slices.Contains([]string{"http", "https"}, enterprise.BaseURL.Scheme) {
		return nil, errors.New("SLIPWAY_GITHUB_API_URL is not an http or https URL; set it to one such as https://github.example.com/api/v3")
	}
	if (g.AppID != 0) != (len(g.AppKey) != 0) {
		return nil, errors.New("the GitHub App needs both its id and its key; set SLIPWAY_GITHUB_APP_ID and SLIPWAY_GITHUB_APP_KEY_FILE, or neither")
	}
	pool := http.DefaultTransport.(*http.Transport).Clone()
	c := &client{
		GitHub:     g,
		pool:       pool,
		api:        apiOnly{enterprise.BaseURL, retrying{pool}},
		download:   &http.Client{Transport: retrying{pool}},
		opened:     new(sync.Map),
		allowances: new(sync.Map),
	}
	if g.AppID != 0 {
		if _, err := c.app(); err != nil {
			return nil, errors.New("the GitHub App's key is not an RSA private key in PEM; set SLIPWAY_GITHUB_APP_KEY_FILE to the .pem file that GitHub gave you")
		}
	}
	return c, nil
}

func (c *client) close() { c.pool.CloseIdleConnections() }

func (c *client) hasCredentials() bool { return c.AppID != 0 || c.Token != "" }

// site is the address of the GitHub whose API this is: where its pages are, and repositories are cloned from.
func (c *client) site() *url.URL {
	site := *c.api.base
	if host, ok := strings.CutPrefix(site.Host, "api."); ok && site.Path == "/" {
		site.Host = host
	}
	site.Path = strings.TrimSuffix(site.Path, "api/v3/")
	return &site
}

// app returns a new transport each time: refreshing a token writes to it without a lock.
func (c *client) app() (*ghinstallation.AppsTransport, error) {
	app, err := ghinstallation.NewAppsTransport(c.api, c.AppID, c.AppKey)
	if err == nil {
		app.BaseURL = c.api.base.String()
	}
	return app, err
}

func (c *client) through(transport http.RoundTripper) *github.Client {
	api := github.NewClient(&http.Client{Transport: transport})
	api.BaseURL = c.api.base
	return api
}
