package builder

import (
	"context"
	"errors"
	"io"
	"path"
	"time"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// gateWait is how long a workspace is held back from other builds so as not to slow a first deploy's gate.
const gateWait = 2 * time.Second

// keep returns what the next build may reuse. The dev dependencies get only a name now: no deployment waits for them.
func (b *build) keep(in *installation) deployment.Installed {
	if in.notKept != "" {
		return deployment.Installed{NotKept: in.notKept}
	}
	if in.rest.Name == "" && len(in.pruned) > 0 && b.runsCode() {
		if in.content.size-in.layer.layer.Bytes > b.cfg.Quota {
			return deployment.Installed{NotKept: "the dev dependencies are larger than a release may be"}
		}
		in.rest.Name, b.unstored = path.Join(b.job.Server, b.job.ID, deployment.NewID()), in.pruned
	}
	return deployment.Installed{Inputs: in.inputs, Pruned: in.rest}
}

// storePruned runs after the job, on a workspace that nothing can write to any more. If it fails, the next build installs.
func (b *build) storePruned(ctx context.Context, d deployment.Deployment) {
	if len(b.unstored) == 0 {
		return
	}
	if d.Base == nil {
		b.awaitEnd(ctx, d)
	}
	_, err := b.cfg.Store.Blobs.PutAs(ctx, d.Release.Installed.Pruned.Name, func(w io.Writer) error {
		_, err := archive.PackWithin(ctx, w, b.workspace.app, inside(b.unstored, skipping()), archive.Limits{Bytes: b.cfg.Quota, Files: maxFiles})
		return err
	})
	if err != nil && ctx.Err() == nil {
		b.job.Log.Warn("the dev dependencies were not stored for the next build", "error", err)
	}
}

func (b *build) awaitEnd(ctx context.Context, d deployment.Deployment) {
	ctx, cancel := context.WithTimeout(ctx, gateWait)
	defer cancel()
	_ = b.cfg.Store.Deployments.Watch(ctx, d.Key(), nil, func(e store.Entry[deployment.Deployment]) error {
		if e.Value.State.Final() {
			return errors.New("it has ended")
		}
		return nil
	})
}
