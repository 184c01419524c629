package fetcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// A repository is one that a credential has been found to read. Calls name it by its id, since its
// name may have passed to a stranger.
type repository struct {
	*github.Repository
	installation int64 // zero without the App
	// With the App, each of these has a token of its own that can do nothing else.
	contents, checks, statuses *github.Client
}

func (r repository) origin(ref string) deployment.Origin {
	return deployment.Origin{
		ID: r.GetID(), FullName: r.GetFullName(), Ref: ref,
		Installation: r.installation, Writable: r.installation != 0 || r.Permissions["push"],
	}
}

// path is that of something in the repository. A branch's name may hold # or %.
func (r repository) path(parts ...string) string {
	return byID(r.GetID()) + "/" + (&url.URL{Path: strings.Join(parts, "/")}).EscapedPath()
}

// byID and byName give the two addresses of a repository.
func byID(id int64) string { return fmt.Sprint("repositories/", id) }

func byName(owner, name string) string { return strings.ToLower("repos/" + owner + "/" + name) }

func get(ctx context.Context, api *github.Client, path string, reply any) (*github.Response, error) {
	req, err := api.NewRequest(http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	return api.Do(ctx, req, reply)
}

// with calls use on a repository as it was last opened, and if GitHub denies that, on it as it is now.
func (c *client) with(ctx context.Context, id int64, use func(repository) error) error {
	if kept, ok := c.kept(id); ok {
		if err := use(kept); !denied(err) {
			return err
		}
		c.forget(id)
	}
	repo, err := c.open(ctx, byID(id))
	if err != nil {
		return err
	}
	return use(repo)
}

func (c *client) lastOpened(address string) (repository, bool) {
	value, _ := c.opened.Load(address)
	repo, ok := value.(repository)
	return repo, ok
}

// forget has the next use of a repository choose its credential anew.
func (c *client) forget(id int64) { c.opened.Delete(byID(id)) }

// openWithCredentials reads a repository as the App if that is installed on it, else with the
// personal token, else as nobody. It is for open alone, which knows whose credentials may be used.
func (c *client) openWithCredentials(ctx context.Context, address string) (repository, error) {
	if kept, ok := c.lastOpened(address); ok && kept.installation != 0 {
		if repo, err := c.read(ctx, address, kept); !denied(err) {
			return repo, err
		}
	}
	c.opened.Delete(address) // the App may have been removed or installed anew
	repo, err := c.asApp(ctx, address)
	if errors.Is(err, errNotInstalled) {
		return c.read(ctx, address, c.asUser())
	}
	if err != nil {
		return repo, err
	}
	return c.read(ctx, address, repo)
}

// read asks GitHub about a repository through its clients, and keeps them if they work.
func (c *client) read(ctx context.Context, address string, repo repository) (repository, error) {
	repo.Repository = new(github.Repository)
	_, err := get(ctx, repo.contents, address, repo.Repository)
	if err == nil {
		c.opened.Store(address, repo)
		c.opened.Store(byID(repo.GetID()), repo)
	}
	return repo, err
}

// asUser returns clients that have the personal token, if there is one.
func (c *client) asUser() repository {
	api := c.through(metered{c.allowance(0), c.api})
	if c.Token != "" {
		api = api.WithAuthToken(c.Token)
	}
	return repository{contents: api, checks: api, statuses: api}
}

var errNotInstalled = errors.New("the App is not installed")

// asApp returns the clients of the App's installation, which reach this one repository.
func (c *client) asApp(ctx context.Context, address string) (repo repository, err error) {
	if c.AppID == 0 {
		return repo, errNotInstalled
	}
	app, err := c.app()
	if err != nil {
		return repo, err
	}
	var installation github.Installation
	resp, err := get(ctx, c.through(app), address+"/installation", &installation)
	if status(err) == http.StatusNotFound || err == nil && installation.SuspendedAt != nil {
		return repo, errNotInstalled
	}
	if err != nil {
		return repo, appError(err)
	}
	repo.installation = installation.GetID()
	scope := github.InstallationTokenOptions{Repositories: []string{path.Base(address)}}
	if id, ok := idIn(resp.Request.URL); ok {
		scope = github.InstallationTokenOptions{RepositoryIDs: []int64{id}}
	}
	contents, contentsErr := c.token(repo.installation, scope, github.InstallationPermissions{Contents: new("read"), Metadata: new("read")})
	checks, checksErr := c.token(repo.installation, scope, github.InstallationPermissions{Checks: new("read"), Statuses: new("read")})
	statuses, statusesErr := c.token(repo.installation, scope, github.InstallationPermissions{Statuses: new("write")})
	if err := errors.Join(contentsErr, checksErr, statusesErr); err != nil {
		return repo, err
	}
	if _, err := contents.Token(ctx); err != nil {
		return repo, appError(err)
	}
	a := c.allowance(repo.installation)
	repo.contents = c.through(metered{a, contents})
	repo.checks = c.through(metered{a, checks})
	repo.statuses = c.through(metered{a, statuses})
	return repo, nil
}

// token returns a transport that asks for its token when it first needs one.
func (c *client) token(installation int64, scope github.InstallationTokenOptions, may github.InstallationPermissions) (*ghinstallation.Transport, error) {
	app, err := c.app()
	if err != nil {
		return nil, err
	}
	token := ghinstallation.NewFromAppsTransport(app, installation)
	scope.Permissions = &may
	token.InstallationTokenOptions = &scope
	return token, nil
}

// idIn reads the id from /repositories/ID/installation, which is also where a renamed
// repository redirects. Its former name cannot scope a token.
func idIn(u *url.URL) (id int64, ok bool) {
	parent, last := path.Split(path.Dir(u.Path))
	id, err := strconv.ParseInt(last, 10, 64)
	return id, err == nil && path.Base(parent) == "repositories" && !strings.Contains(parent, "/repos/")
}
