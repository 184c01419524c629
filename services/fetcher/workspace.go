package fetcher

import (
	"context"
	"io"
	"io/fs"
	"os"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/plan/published"
)

// bytesPerFile turns a quota into a number of files, as a volume does.
const bytesPerFile = 4096

// A workspace is the empty folder that one source is extracted into.
type workspace struct {
	root  *os.Root
	quota int64
	full  func() bool // whether its own volume has run out
}

func (w workspace) limits() archive.Limits {
	return archive.Limits{Bytes: w.quota, Files: int(w.quota / bytesPerFile)}
}

// left is what remains of the limits.
func (w workspace) left() archive.Limits {
	limits := w.limits()
	_ = fs.WalkDir(w.root.FS(), ".", func(_ string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		limits.Files--
		if info, err := d.Info(); err == nil && info.Mode().IsRegular() {
			limits.Bytes -= info.Size()
		}
		return nil
	})
	return limits
}

// depend writes the project that installs a published package.
func (w workspace) depend(source deployment.Source) error {
	for name, text := range published.Project(source) {
		if err := w.root.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (w workspace) extractUpload(ctx context.Context, r io.Reader) (archive.Upload, error) {
	upload, err := archive.ExtractUpload(ctx, r, w.root, w.limits())
	return upload, w.explain(err, deployment.Upload)
}

// detect plans a deployment's tree, for a deploy and for `slipway plan` alike.
func detect(tree *os.Root, d deployment.Deployment) (deployment.Plan, error) {
	options := plan.Options{Dir: d.Source.Dir, Name: d.Name}
	if !d.Source.Published() {
		options.Command = d.Source.Command
	}
	if d.Commit.SHA != "" { // an upload is today's code, and gets today's libraries
		options.CommitTime = d.Commit.Time
	}
	p, err := plan.Detect(tree.FS(), options)
	if err == nil && d.Source.Published() {
		published.Adapt(&p, d.Source)
	}
	return p, err
}
