package fetcher

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Plan returns the plan that deploying a source under its default name would
// follow. It needs no platform: the source goes through the same guards into a
// temporary folder, and nothing in it is run.
func Plan(ctx context.Context, g GitHub, source deployment.Source) (deployment.Plan, error) {
	dir, err := os.MkdirTemp("", "slipway-plan-")
	if err != nil {
		return deployment.Plan{}, err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return deployment.Plan{}, err
	}
	defer root.Close()

	d := deployment.Deployment{Name: source.DefaultName(), Source: source}
	w := workspace{root, defaultQuota, func() bool { return false }}
	top, err := extractLocally(ctx, g, &d, w)
	if err != nil {
		return deployment.Plan{}, err
	}
	return w.plan(top, d)
}

// plan plans the source in a folder of the workspace. It also says what the source lacks, which a deploy has its log for.
func (w workspace) plan(top string, d deployment.Deployment) (deployment.Plan, error) {
	tree, err := w.root.OpenRoot(top)
	if err != nil {
		return deployment.Plan{}, err
	}
	defer tree.Close()
	p, err := detect(tree, d)
	if err != nil {
		return p, d.Blame(err)
	}
	if d.LeftOut != "" {
		p.Explain("the source lacks %s", d.LeftOut)
	}
	return p, nil
}

func extractLocally(ctx context.Context, g GitHub, d *deployment.Deployment, w workspace) (top string, err error) {
	switch d.Source.Kind {
	case deployment.GitHub:
		github, err := newClient(g)
		if err != nil {
			return "", err
		}
		defer github.close()
		return ".", github.fetch(ctx, d, w, defaultTimeout)
	case deployment.NPM, deployment.PyPI:
		return ".", w.depend(d.Source)
	case deployment.Remote:
		return "", &deployment.Failure{Cause: d.Source.String() + " is a remote server, so nothing would be installed or built", Next: "deploy it to have calls relayed to it"}
	case deployment.Upload:
		r, err := openLocal(ctx, d.Source.Path)
		if err != nil {
			return "", err
		}
		defer r.Close()
		upload, err := w.extractUpload(ctx, r)
		return upload.Top, err
	}
	return "", unknownKind(d.Source)
}

// openLocal returns the bytes that a deploy of a folder or an archive would upload.
func openLocal(ctx context.Context, name string) (io.ReadCloser, error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &deployment.Failure{Cause: "there is no folder or archive at " + name, Next: "check the path"}
	case err != nil:
		return nil, err
	case !info.IsDir():
		return os.Open(name)
	}
	return archive.OpenBundle(ctx, name), nil
}
