package fetcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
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
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return &deployment.Failure{
			Cause: fmt.Sprintf("the download from GitHub timed out after %s", timeout),
			Next:  "deploy again; if the repository is large, mark what the server does not need export-ignore in .gitattributes",
		}
	}
	if failure := w.explainArchive(err, deployment.GitHub); failure != nil {
		return failure
	}
	if local, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot extract the source: %w", local)
	}
	return c.explain(err, d.Source)
}

func (c *client) extract(ctx context.Context, d *deployment.Deployment, w workspace) error {
	repo, err := c.open(ctx, d.Source.Owner, d.Source.Repo)
	if err != nil {
		return err
	}
	rev, err := repo.resolve(ctx, &d.Source)
	if err != nil {
		return err
	}
	d.Commit = rev.commit
	d.Origin = deployment.Origin{
		ID:           repo.GetID(),
		FullName:     repo.GetFullName(),
		Ref:          rev.ref,
		Installation: repo.installation,
		Writable:     repo.installation != 0 || repo.Permissions["push"],
	}
	body, err := c.tarball(ctx, repo, rev.commit.SHA)
	if err != nil {
		return withoutURL(err)
	}
	defer body.Close()
	return archive.Extract(ctx, body, w.root, w.limits(), true)
}

// tarball starts the download of a commit. The link is a credential by itself,
// so it gets no token, and its caller keeps it out of errors.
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

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
