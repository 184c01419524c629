package spawner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

// A release's writable paths are links into /data. What the release had there is set aside as seeds.
const (
	keptFolder    = "app"
	seedFolder    = deployment.Scratch + "/seeds"
	seedingFolder = ".slipway-seeding"
)

// linkWritable turns each writable path of a release into such a link.
func linkWritable(app *os.Root, writable []string, data string) error {
	for _, name := range writable {
		seed := path.Join(seedFolder, name)
		if err := errors.Join(app.MkdirAll(path.Dir(seed), 0o755), app.MkdirAll(path.Dir(name), 0o755)); err != nil {
			return err
		}
		err := app.Rename(name, seed)
		if errors.Is(err, fs.ErrNotExist) {
			// A name such as notes.json is left for the server to create. Any other is a folder.
			err = nil
			if !strings.Contains(strings.TrimPrefix(path.Base(name), "."), ".") {
				err = app.Mkdir(seed, 0o755)
			}
		}
		if err := errors.Join(err, app.Symlink(filepath.Join(data, keptFolder, name), name)); err != nil {
			return fmt.Errorf("writable path %s: %w", name, err)
		}
	}
	return nil
}

// prepareData makes the folder behind /data, and gives it the writable paths that it lacks.
func (s *Spawner) prepareData(ctx context.Context, folder string, dir *directory, writable []string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	data, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer data.Close()
	fresh := isEmpty(folder)
	for _, name := range writable {
		if _, err := data.Lstat(path.Join(keptFolder, name)); errors.Is(err, fs.ErrNotExist) {
			if err := seed(ctx, dir.volumes[0], data, name); err != nil {
				return fmt.Errorf("cannot copy the writable path %s into /data: %w", name, err)
			}
			fresh = true
		}
	}
	if !fresh {
		return nil
	}
	return s.Sandbox.Grant(folder)
}

// seed copies one path whole or not at all, and follows no link that the server has left in /data.
func seed(ctx context.Context, app *volume, data *os.Root, name string) error {
	kept := path.Join(keptFolder, name)
	err := errors.Join(data.RemoveAll(seedingFolder), data.Mkdir(seedingFolder, 0o700), data.MkdirAll(path.Dir(kept), 0o755))
	if err != nil {
		return err
	}
	defer func() { _ = data.RemoveAll(seedingFolder) }() // or the next seed does
	from, err := app.Root.OpenRoot(seedFolder)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := data.OpenRoot(seedingFolder)
	if err != nil {
		return err
	}
	defer to.Close()

	r, w := io.Pipe()
	defer r.Close()
	go func() {
		_, err := archive.Pack(ctx, w, from, func(entry string, _ fs.DirEntry) bool {
			return strings.HasPrefix(entry+"/", name+"/") || strings.HasPrefix(name, entry+"/")
		})
		w.CloseWithError(err)
	}()
	if err := archive.Unpack(ctx, r, to, archive.Limits{Bytes: app.Size, Files: maxFiles}); err != nil {
		return err
	}
	if err := data.Rename(path.Join(seedingFolder, name), kept); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func overQuota(what string, tree fs.FS, quota int64) error {
	return fmt.Errorf("over quota: %s may hold %s (largest: %s)", what, humanize.IBytes(uint64(quota)), sandbox.Largest(tree, 3))
}
