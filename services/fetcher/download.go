package fetcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

var fullName = regexp.MustCompile(`^[\w-]{1,100}/\.*[\w-][\w.-]{0,99}$`)

// fetch resolves a deployment's GitHub source, records what it learns in the
// deployment, and extracts the commit into the workspace.
func (c *client) fetch(ctx context.Context, d *deployment.Deployment, w workspace, timeout time.Duration) error {
	if name := d.Source.Owner + "/" + d.Source.Repo; !fullName.MatchString(name) {
		return &deployment.Failure{Cause: fmt.Sprintf("%.200q cannot be the name of a GitHub repository", name), Next: "give it as owner/repo"}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := c.extract(limited, d, w)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return &deployment.Failure{
			Cause:   fmt.Sprintf("the download from GitHub timed out after %s", timeout),
			Next:    "deploy again; if the repository is large, mark what the server does not need export-ignore in .gitattributes",
			Passing: true,
		}
	}
	return err
}

func (c *client) extract(ctx context.Context, d *deployment.Deployment, w workspace) error {
	body, err := c.start(ctx, d)
	if err != nil {
		return c.explain(err, d.Source)
	}
	defer body.Close()
	if err := archive.Extract(ctx, download{body}, w.root, w.limits(), true); err != nil {
		return w.explain(err, deployment.GitHub)
	}
	s := submodules{client: c, workspace: w}
	if err := s.fill(ctx, d.Origin.ID, d.Commit.SHA, "."); err != nil {
		return c.explain(err, d.Source)
	}
	if pointers := lfsPointers(w.root.FS()); pointers != "" {
		s.missing = append(s.missing, pointers)
	}
	d.LeftOut = strings.Join(s.missing, " and ")
	return nil
}

// start makes the calls that lead up to the download. A deployment that has an origin stays with
// that repository, whoever has its name now.
func (c *client) start(ctx context.Context, d *deployment.Deployment) (body io.ReadCloser, err error) {
	address := byName(d.Source.Owner, d.Source.Repo)
	if d.Origin.ID != 0 {
		address = byID(d.Origin.ID)
	}
	// A push names its commit, so the repository need not be read again, unless it matters who owns it now.
	if d.Origin.ID != 0 && d.Commit.SHA != "" && c.confined == nil {
		err = c.with(ctx, d.Origin.ID, func(repo repository) (err error) {
			body, err = c.startAt(ctx, repo, d)
			return err
		})
		return body, err
	}
	repo, err := c.open(ctx, address)
	if err != nil {
		return nil, err
	}
	if d.Commit.SHA != "" {
		d.Origin = repo.origin(d.Origin.Ref)
		return c.startAt(ctx, repo, d)
	}
	rev, err := repo.resolve(ctx, &d.Source)
	if err != nil {
		return nil, err
	}
	d.Commit, d.Origin = rev.commit, repo.origin(rev.ref)
	return c.tarball(ctx, repo, rev.commit.SHA)
}

// startAt downloads the commit that a deployment names, and reads its time and message meanwhile.
func (c *client) startAt(ctx context.Context, repo repository, d *deployment.Deployment) (io.ReadCloser, error) {
	var (
		rev     revision
		reading errgroup.Group
	)
	reading.Go(func() (err error) {
		rev, err = repo.resolve(ctx, &deployment.Source{Ref: d.Commit.SHA})
		return err
	})
	body, err := c.tarball(ctx, repo, d.Commit.SHA)
	readErr := reading.Wait()
	if err != nil {
		return nil, errors.Join(err, readErr)
	}
	if readErr != nil {
		body.Close()
		return nil, readErr
	}
	d.Commit = rev.commit
	return body, nil
}

// downloadLink asks where a commit can be downloaded.
func (r repository) downloadLink(ctx context.Context, sha string) (*url.URL, error) {
	req, err := r.contents.NewRequest(http.MethodGet, r.path("tarball", sha), nil)
	if err != nil {
		return nil, err
	}
	resp, err := r.contents.Client().Transport.RoundTrip(req.WithContext(ctx)) // which follows no redirect
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return resp.Location()
}

// tarball starts the download of a commit. The link is a credential by itself,
// so it gets no token, and explain keeps it out of errors.
func (c *client) tarball(ctx context.Context, r repository, sha string) (io.ReadCloser, error) {
	link, err := r.downloadLink(ctx, sha)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.download.Do(req)
	if denied(err) {
		return nil, &deployment.Failure{
			Cause:   fmt.Sprintf("GitHub's download host refused the link that its API gave (status %d)", status(err)),
			Next:    "deploy again",
			Passing: true,
		}
	}
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// A download reports any break in its connection as a cut-off archive.
type download struct{ body io.Reader }

func (d download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w (%w)", archive.ErrTruncated, err)
	}
	return n, err
}
