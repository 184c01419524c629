package archive

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

// bundleTop is a bundle's top folder. With one, a source that is itself a
// single folder is not mistaken for it.
const bundleTop = "source"

// Bundle writes a user's folder as a .tar.gz with one top folder, for
// ExtractUpload. It leaves out what .gitignore files name, virtual environments,
// and all that ExtractUpload would; dropped lists the secrets among that.
func Bundle(ctx context.Context, w io.Writer, dir string) (dropped []string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	ignored, err := newIgnoreRules(dir)
	if err != nil {
		return nil, err
	}
	gz := gzip.NewWriter(w)
	tw := newTarWriter(gz)
	var s screen
	keep := func(name string, d fs.DirEntry) bool {
		if !s.admits(name, d.IsDir()) || ignored.matches(name, d.IsDir()) {
			return false
		}
		return !d.IsDir() || !isVirtualEnv(root, name)
	}
	visit := func(e entry) error {
		if e.mode.IsDir() {
			if err := ignored.read(e.name); err != nil {
				return err
			}
		}
		if err := s.scrub(&e); err != nil {
			return err
		}
		e.name = path.Join(bundleTop, e.name)
		e.target = filepath.ToSlash(e.target)
		return tw.add(e)
	}
	if err := visit(entry{name: ".", mode: fs.ModeDir}); err != nil {
		return nil, err
	}
	if err := (walk{keep: keep, visit: visit}).folder(ctx, root, "."); err != nil {
		return nil, fmt.Errorf("bundling %s: %w", dir, err)
	}
	if err := tw.Close(); err != nil {
		return nil, err
	}
	return s.report("."), gz.Close()
}

// OpenBundle returns what Bundle writes, as a stream that the caller closes.
func OpenBundle(ctx context.Context, dir string) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		_, err := Bundle(ctx, w, dir)
		w.CloseWithError(err)
	}()
	return r
}

func isVirtualEnv(root *os.Root, folder string) bool {
	_, err := root.Lstat(path.Join(folder, "pyvenv.cfg"))
	return err == nil
}
