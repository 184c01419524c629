package fetcher

import (
	"context"
	"io"
	"os"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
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

func (w workspace) extractUpload(ctx context.Context, r io.Reader) (archive.Upload, error) {
	upload, err := archive.ExtractUpload(ctx, r, w.root, w.limits())
	return upload, w.explain(err, deployment.Upload)
}

// detect plans a deployment's tree, for a deploy and for `slipway plan` alike.
func detect(tree *os.Root, d deployment.Deployment) (deployment.Plan, error) {
	options := plan.Options{Dir: d.Source.Dir, Name: d.Name}
	if d.Commit.SHA != "" { // an upload is today's code, and gets today's libraries
		options.CommitTime = d.Commit.Time
	}
	return plan.Detect(tree.FS(), options)
}
