package fetcher

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"
)

// GitHub says where GitHub is and how to sign in. The zero value reads public
// repositories on github.com.
type GitHub struct {
	APIURL string
	AppID  int64
	AppKey []byte // PEM
	Token  string // a personal token, for repositories without the App
}

// A client reaches repositories with the best credential for each.
type client struct {
	GitHub
	pool     *http.Transport
	api      apiOnly
	download *http.Client // it carries no credential
	tokens   sync.Map     // of *ghinstallation.Transport, by repository
}

func newClient(g GitHub) (*client, error) {
	g.APIURL, g.Token = cmp.Or(g.APIURL, "https://api.github.com"), strings.TrimSpace(g.Token)
	enterprise, err := github.NewClient(nil).WithEnterpriseURLs(strings.TrimSuffix(g.APIURL, "/"), "")
	if err != nil || enterprise.BaseURL.Host == "" || !slices.Contains([]string{"http", "https"}, enterprise.BaseURL.Scheme) {
		return nil, errors.New("SLIPWAY_GITHUB_API_URL is not an http or https URL; set it to one such as https://github.example.com/api/v3")
	}
	if (g.AppID != 0) != (len(g.AppKey) != 0) {
		return nil, errors.New("the GitHub App needs both its id and its key; set SLIPWAY_GITHUB_APP_ID and SLIPWAY_GITHUB_APP_KEY_FILE, or neither")
	}
	pool := http.DefaultTransport.(*http.Transport).Clone()
	c := &client{GitHub: g, pool: pool, api: apiOnly{enterprise.BaseURL, retrying{pool}}, download: &http.Client{Transport: retrying{pool}}}
	if g.AppID != 0 {
		if _, err := c.app(); err != nil {
			return nil, errors.New("the GitHub App's key is not an RSA private key in PEM; set SLIPWAY_GITHUB_APP_KEY_FILE to the .pem file that GitHub gave you")
		}
	}
	return c, nil
}

func (c *client) close() { c.pool.CloseIdleConnections() }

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

// A repository is one that a credential has been found to read.
type repository struct {
	*github.Repository
	api          *github.Client
	installation int64 // zero without the App
}

// open reads a repository as the App if that is installed on it, else with the
// personal token, else as nobody.
func (c *client) open(ctx context.Context, owner, name string) (repository, error) {
	read := func(api *github.Client, installation int64) (repository, error) {
		repo, _, err := api.Repositories.Get(ctx, owner, name)
		return repository{repo, api, installation}, err
	}
	key := strings.ToLower(owner + "/" + name)
	if kept, ok := c.tokens.Load(key); ok {
		token := kept.(*ghinstallation.Transport)
		repo, err := read(c.through(token), token.InstallationID())
		if !denied(err) {
			return repo, err
		}
		c.tokens.Delete(key) // the App was removed or installed anew
	}
	token, err := c.installationToken(ctx, owner, name)
	switch {
	case err == nil:
		c.tokens.Store(key, token)
		return read(c.through(token), token.InstallationID())
	case !errors.Is(err, errNotInstalled):
		return repository{}, err
	case c.Token != "":
		return read(c.through(c.api).WithAuthToken(c.Token), 0)
	}
	return read(c.through(c.api), 0)
}

var errNotInstalled = errors.New("the App is not installed")

// installationToken returns a transport whose token can read this one repository, and do nothing else.
func (c *client) installationToken(ctx context.Context, owner, name string) (*ghinstallation.Transport, error) {
	if c.AppID == 0 {
		return nil, errNotInstalled
	}
	app, err := c.app()
	if err != nil {
		return nil, err
	}
	installation, resp, err := c.through(app).Apps.FindRepositoryInstallation(ctx, owner, name)
	if status(err) == http.StatusNotFound || err == nil && installation.SuspendedAt != nil {
		return nil, errNotInstalled
	}
	if err != nil {
		return nil, appError(err)
	}
	scope := &github.InstallationTokenOptions{
		Repositories: []string{name},
		Permissions:  &github.InstallationPermissions{Contents: new("read"), Metadata: new("read")},
	}
	if id, moved := movedTo(resp.Request.URL); moved {
		scope.Repositories, scope.RepositoryIDs = nil, []int64{id}
	}
	token := ghinstallation.NewFromAppsTransport(app, installation.GetID())
	token.InstallationTokenOptions = scope
	if _, err := token.Token(ctx); err != nil {
		return nil, appError(err)
	}
	return token, nil
}

// movedTo reads the id from /repositories/ID/installation, where a renamed
// repository redirects. Its former name cannot scope a token.
func movedTo(u *url.URL) (id int64, moved bool) {
	parent, last := path.Split(path.Dir(u.Path))
	id, err := strconv.ParseInt(last, 10, 64)
	return id, err == nil && path.Base(parent) == "repositories" && !strings.Contains(parent, "/repos/")
}
