package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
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
	folders []string // the dependency folders that exist; only one that no link leads to can be mounted on
	pruned  []string // the packages in them that only a build needs
	caches  []string
	content measurement     // of the folders, but for the caches
	listed  map[string]bool // what was measured
}

// split looks at the workspace as it is now. It measures the dependencies only if code may run that could change them.
func (b *build) split() split {
	s := split{caches: []string{deployment.Cache}}
	s.folders = slices.DeleteFunc(slices.Clone(b.plan.Dependencies), func(dir string) bool { return !project.IsPlainDir(b.workspace.app.FS(), dir) })
	var pruning sync.WaitGroup
	var pruned []string
	if b.plan.Runtime == "node" && len(b.plan.Install) > 0 {
		for _, folder := range s.folders {
			s.caches = append(s.caches, path.Join(folder, ".cache"))
		}
		pruning.Go(func() { pruned = b.packages().Unneeded(s.folders, b.plan.Dir, b.plan.Keep) })
	}
	if b.runsCode() {
		s.listed = map[string]bool{}
		installed := inside(s.folders, skipping(s.caches...))
		s.content = measure(b.workspace.app, func(name string, d fs.DirEntry) bool {
			s.listed[name] = installed(name, d)
			return s.listed[name]
		})
	}
	pruning.Wait()
	s.pruned = pruned
	return s
}

func (s split) whole() filter       { return skipping(slices.Concat(s.caches, s.pruned)...) }
func (s split) application() filter { return around(s.folders, s.whole()) }

// dependencies leaves out what appears later, such as a file that a build makes and deletes again while they are packed.
func (s split) dependencies() filter {
	keep := inside(s.folders, s.whole())
	return func(name string, d fs.DirEntry) bool { return keep(name, d) && (s.listed == nil || s.listed[name]) }
}

// packing is a part of the workspace on its way to the store.
type packing struct {
	cancel func()
	done   chan struct{}
	layer  deployment.Layer
	err    error
	used   bool
}

func (b *build) pack(ctx context.Context, keep filter) *packing {
	ctx, cancel := context.WithCancel(ctx)
	p := &packing{cancel: cancel, done: make(chan struct{})}
	b.packings = append(b.packings, p)
	go func() {
		defer close(p.done)
		p.layer.Blob, p.err = b.job.Put(ctx, func(w io.Writer) (err error) {
			p.layer.Bytes, err = archive.PackWithin(ctx, w, b.workspace.app, keep, archive.Limits{Bytes: b.cfg.Quota, Files: maxFiles})
			return err
		})
	}()
	return p
}

// stored stands for a layer that is in the store already, and is another release's to keep.
func stored(layer deployment.Layer) *packing {
	p := &packing{cancel: func() {}, done: make(chan struct{}), layer: layer}
	close(p.done)
	return p
}

// discardUnused stops every packing, and deletes the blobs that the release does not use.
func (b *build) discardUnused(ctx context.Context) {
	for _, p := range b.packings {
		p.cancel()
	}
	for _, p := range b.packings {
		if <-p.done; p.err != nil || p.used {
			continue
		}
		if err := b.cfg.Store.Blobs.Delete(context.WithoutCancel(ctx), p.layer.Name); err != nil {
			b.job.Log.Warn("an unused layer was not deleted", "blob", p.layer.Name, "error", err)
		}
	}
}

// publish stores the application's layer and the dependencies', if together they are within the quota.
func (b *build) publish(ctx context.Context, in *installation) ([]deployment.Layer, error) {
	s := in.split
	if b.runsCode() {
		s = b.split()
	}
	packings := []*packing{b.pack(ctx, s.application())}
	if s.content != in.content || !slices.Equal(s.pruned, in.pruned) {
		in.notKept = cmp.Or(in.notKept, "the build changed the dependencies")
		in.layer = b.repack(ctx, in.layer, s)
	}
	if len(s.folders) > 0 {
		packings = append(packings, in.layer)
	}

	var layers []deployment.Layer
	var size int64
	var err error
	for _, p := range packings {
		<-p.done
		layers, size, err = append(layers, p.layer), size+p.layer.Bytes, cmp.Or(err, p.err)
	}
	if errors.Is(err, archive.ErrTooLarge) || size > b.cfg.Quota {
		return nil, b.overQuota(s.whole())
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

func (b *build) repack(ctx context.Context, outdated *packing, s split) *packing {
	if outdated != nil {
		outdated.cancel()
	}
	if len(s.folders) == 0 {
		return nil
	}
	return b.pack(ctx, s.dependencies())
}

func (b *build) overQuota(release filter) error {
	return &deployment.Failure{
		Cause: fmt.Sprintf("over quota: the release is %s without dev dependencies, and may be %s in %d files (largest: %s)",
			humanize.IBytes(uint64(measure(b.workspace.app, release).size)), humanize.IBytes(uint64(b.cfg.Quota)), maxFiles,
			sandbox.Largest(filtered{b.workspace.app.FS(), release}, 3)),
		Next: "drop what the server does not need to run, or ask the operator to raise the quota",
	}
}
