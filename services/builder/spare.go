package builder

import (
	"context"
	"errors"
	"path"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	spareFor = 10 * time.Minute
	// asideDir is where a spare's dependencies wait, out of any step's sight.
	asideDir = "aside"
)

// spare is the workspace of the last update, emptied but for its dependencies. Pushes to a server tend to come in runs,
// and restoring the dependencies from the store can take as long as the build. A builder has one at most.
type spare struct {
	workspace   *workspace
	layer, rest string // the blobs that its dependencies are the same as
	claimed     atomic.Bool
	stop        func()
}

// leavesSpare reports whether the build ended with the dependencies that the next will want, as the install left them.
func (b *build) leavesSpare(d deployment.Deployment) bool {
	return d.Base != nil && d.Release != nil && d.Release.Installed.Inputs != nil && b.installed != nil && len(b.installed.folders) > 0 &&
		b.runsCode() && b.installed.content.size <= b.cfg.Quota && b.cfg.Host.Isolated()
}

// keepSpare offers a workspace for a while, and reports whether another build took it.
func (b *Builder) keepSpare(ctx context.Context, w *workspace, release *deployment.Release) (taken bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &spare{workspace: w, layer: release.Layers[1].Name, rest: release.Installed.Pruned.Name, stop: stop}
	if older := b.spare.Swap(s); older != nil {
		older.stop()
	}
	wait.For(ctx, spareFor)
	return s.claimed.Swap(true)
}

// takeSpare returns the workspace that has the live release's dependencies, or nil.
func (b *Builder) takeSpare(live *deployment.Pointer) *workspace {
	s := b.spare.Load()
	if s == nil || live == nil || len(live.Release.Layers) < 2 {
		return nil
	}
	if s.layer != live.Release.Layers[1].Name || s.rest != live.Release.Installed.Pruned.Name || s.claimed.Swap(true) {
		return nil
	}
	s.stop()
	return s.workspace
}

// setAside empties the workspace of all but its dependencies.
func (w *workspace) setAside(s split) error {
	if err := errors.Join(w.remove(s.caches...), w.Root.Mkdir(asideDir, 0o700)); err != nil {
		return err
	}
	for i, folder := range s.folders {
		if err := w.Root.Rename(path.Join(appDir, folder), asideAt(i)); err != nil {
			return err
		}
	}
	w.aside = s.folders
	if err := errors.Join(w.app.Close(), w.Root.RemoveAll(appDir), w.Root.RemoveAll(homeDir)); err != nil {
		return err
	}
	return w.makeFolders()
}

// bringBack puts what was set aside into the new tree.
func (w *workspace) bringBack() error {
	for i, folder := range w.aside {
		// Through app, which refuses a link in the new source that leads elsewhere in the volume.
		if err := w.app.MkdirAll(path.Dir(folder), 0o755); err != nil {
			return err
		}
		if err := w.Root.Rename(asideAt(i), path.Join(appDir, folder)); err != nil {
			return err
		}
	}
	return nil
}

func asideAt(i int) string { return path.Join(asideDir, strconv.Itoa(i)) }
