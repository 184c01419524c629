package fetcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/google/go-github/v62/github"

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
			Cause: fmt.Sprintf("the download from GitHub timed out after %s", timeout),
			Next:  "deploy again; if the repository is large, mark what the server does not need export-ignore in .gitattributes",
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
	return w.explain(archive.Extract(ctx, download{body}, w.root, w.limits(), true), deployment.GitHub)
}

// start makes the calls that lead up to the download.
func (c *client) start(ctx context.Context, d *deployment.Deployment) (io.ReadCloser, error) {
	repo, err := c.open(ctx, d.Source.Owner, d.Source.Repo)
	if err != nil {
		return nil, err
	}
	rev, err := repo.resolve(ctx, &d.Source)
	if err != nil {
		return nil, err
	}
	d.Commit = rev.commit
	d.Origin = deployment.Origin{
		ID:           repo.GetID(),
		FullName:     repo.GetFullName(),
		Ref:          rev.ref,
		Installation: repo.installation,
		Writable:     repo.installation != 0 || repo.Permissions["push"],
	}
	return c.tarball(ctx, repo, rev.commit.SHA)
}

// tarball starts the download of a commit. The link is a credential by itself,
// so it gets no token, and explain keeps it out of errors.
func (c *client) tarball(ctx context.Context, r repository, sha string) (io.ReadCloser, error) {
	link, _, err := r.api.Repositories.GetArchiveLink(ctx, r.GetOwner().GetLogin(), r.GetName(), github.Tarball, &github.RepositoryContentGetOptions{Ref: sha}, 1)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.download.Do(req)
	if r, ok := errors.AsType[*refusal](err); ok && denied(r) {
		return nil, &deployment.Failure{Cause: fmt.Sprintf("GitHub's download host refused the link that its API gave (status %d)", r.status), Next: "deploy again"}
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
