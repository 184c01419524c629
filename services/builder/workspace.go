package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

// The folders of a workspace's volume. Steps see them as /app and /build.
const (
	appDir  = "app"
	homeDir = "home"
)

// maxFiles bounds the files, folders and links of a snapshot, a layer or a kept workspace.
const maxFiles = 500_000

// workspace is where one build happens. Untrusted code writes to it, so the host goes in only through an os.Root.
type workspace struct {
	*sandbox.Volume
	app   *os.Root
	aside []string // the dependency folders that an earlier build left; see spare
}

func openWorkspace(host *sandbox.Host, path string, size int64) (*workspace, error) {
	volume, err := host.Volume(path, size)
	if err != nil {
		return nil, err
	}
	w := &workspace{Volume: volume}
	if err := w.makeFolders(); err != nil {
		return nil, errors.Join(err, volume.Close())
	}
	return w, nil
}

func (w *workspace) makeFolders() error {
	if err := errors.Join(w.Root.Mkdir(appDir, 0o755), w.Root.Mkdir(homeDir, 0o755)); err != nil {
		return err
	}
	app, err := w.Root.OpenRoot(appDir)
	if err == nil {
		w.app = app
	}
	return err
}

func (w *workspace) Close() error { return errors.Join(w.app.Close(), w.Volume.Close()) }

// remove deletes folders of the tree. One behind a link that leads out is not the tree's, and is an error.
func (w *workspace) remove(folders ...string) error {
	for _, folder := range folders {
		if err := w.app.RemoveAll(filepath.FromSlash(folder)); err != nil {
			return err
		}
	}
	return nil
}

// recode rewrites manifests as the planner read them.
func (w *workspace) recode(files []string) error {
	for _, file := range files {
		text, err := project.Read(w.app.FS(), file, project.MaxManifest)
		if err != nil {
			return err
		}
		if err := w.app.WriteFile(file, text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) largest() string { return sandbox.Largest(w.app.FS(), 3) }

func (w *workspace) overQuota(step string) error {
	return &deployment.Failure{
		Cause: fmt.Sprintf("over quota: %s filled the workspace, which holds %s of %s (largest: %s)",
			step, humanize.IBytes(uint64(w.Used())), humanize.IBytes(uint64(w.Size)), w.largest()),
		Next: "write fewer or smaller files, or ask the operator to raise the workspace size",
	}
}

// pack writes the tree for a person to debug with. To stay within limit it leaves out the dependencies, which can be
// installed again, and then each file that does not fit.
func (w *workspace) pack(ctx context.Context, to io.Writer, dependencies []string, limit int64) error {
	everything := skipping(deployment.Cache)
	if measure(w.app, everything).size > limit {
		everything = skipping(append([]string{deployment.Cache}, dependencies...)...)
	}
	room, files := limit, maxFiles
	_, err := archive.Pack(ctx, to, w.app, func(path string, d fs.DirEntry) bool {
		size := fileSize(d)
		if !everything(path, d) || size > room || files == 0 {
			return false
		}
		room, files = room-size, files-1
		return true
	})
	return err
}
