package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

// split divides the workspace into a release's two layers. Pruning is only a matter of what is left out of them.
type split struct {
	folders                          []string // the dependency folders that exist
	application, dependencies, whole filter
}

func (b *build) split() split {
	folders := slices.DeleteFunc(slices.Clone(b.plan.Dependencies), func(dir string) bool { return !b.workspace.isPlainFolder(dir) })
	dropped := []string{deployment.Cache}
	if b.plan.Runtime == "node" && len(b.plan.Install) > 0 {
		dropped = append(dropped, b.packages().Unneeded(folders, b.plan.Dir, b.plan.Keep)...)
	}
	whole := skipping(dropped...)
	return split{folders, around(folders, whole), inside(folders, whole), whole}
}

// isPlainFolder reports whether dir is a folder that no link leads to. Only such a one can be mounted on.
func (w *workspace) isPlainFolder(dir string) bool {
	return !slices.ContainsFunc(project.Project{Dir: dir}.Folders(), func(dir string) bool {
		info, err := fs.Lstat(w.app.FS(), dir)
		return err != nil || !info.IsDir()
	})
}

// packing is a layer on its way to the store.
type packing struct {
	cancel  func()
	wait    func()
	build   *build
	layer   deployment.Layer
	content measurement // as it was when read
	err     error
	used    bool
}

func (b *build) pack(ctx context.Context, keep filter) *packing {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	p := &packing{cancel: cancel, wait: wg.Wait, build: b}
	wg.Go(func() {
		p.layer.Blob, p.err = b.job.Put(ctx, func(w io.Writer) (err error) {
			p.layer.Bytes, err = archive.PackWithin(ctx, w, b.workspace.app, p.content.of(keep), archive.Limits{Bytes: b.cfg.Quota, Files: maxFiles})
			return err
		})
	})
	return p
}

// discard stops the packing and deletes its blob, unless a release uses it.
func (p *packing) discard(ctx context.Context) {
	if p == nil {
		return
	}
	p.cancel()
	p.wait()
	if p.err == nil && !p.used {
		if err := p.build.cfg.Store.Blobs.Delete(context.WithoutCancel(ctx), p.layer.Name); err != nil {
			p.build.job.Log.Warn("an unused layer was not deleted", "blob", p.layer.Name, "error", err)
		}
	}
}

// packEarly packs the dependencies while the build runs, since few builds change them.
func (b *build) packEarly(ctx context.Context) *packing {
	if len(b.plan.Build) == 0 {
		return nil
	}
	if s := b.split(); len(s.folders) > 0 {
		return b.pack(ctx, s.dependencies)
	}
	return nil
}

// holds reports whether the packing, which began before the build, has what keep chooses now.
func (p *packing) holds(keep filter) bool {
	if p == nil {
		return false
	}
	now := measure(p.build.workspace.app, keep)
	p.wait()
	return p.err == nil && p.content == now
}

// publish stores the application's layer and the dependencies', if together they are within the quota.
func (b *build) publish(ctx context.Context, early *packing) ([]deployment.Layer, error) {
	s := b.split()
	packings := []*packing{b.pack(ctx, s.application)}
	defer packings[0].discard(ctx)
	if early.holds(s.dependencies) {
		packings = append(packings, early)
	} else if len(s.folders) > 0 {
		packings = append(packings, b.pack(ctx, s.dependencies))
		defer packings[1].discard(ctx)
	}

	var layers []deployment.Layer
	var size int64
	var err error
	for _, p := range packings {
		p.wait()
		layers, size, err = append(layers, p.layer), size+p.layer.Bytes, cmp.Or(err, p.err)
	}
	if errors.Is(err, archive.ErrTooLarge) || size > b.cfg.Quota {
		return nil, b.overQuota(s.whole)
	} else if err != nil {
		return nil, err
	}
	for _, p := range packings {
		p.used = true
	}
	if len(layers) > 1 {
		layers[1].Paths = s.folders
	}
	b.job.Output.Printf("release: %s", humanize.IBytes(uint64(size)))
	return layers, nil
}

func (b *build) overQuota(release filter) error {
	return &deployment.Failure{
		Cause: fmt.Sprintf("over quota: the release is %s without dev dependencies, and may be %s in %d files (largest: %s)",
			humanize.IBytes(uint64(measure(b.workspace.app, release).size)), humanize.IBytes(uint64(b.cfg.Quota)), maxFiles,
			sandbox.Largest(filtered{b.workspace.app.FS(), release}, 3)),
		Next: "drop what the server does not need to run, or ask the operator to raise the quota",
	}
}
