package archive

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// A walk visits the files, folders and links of a tree in the order of their
// names, with a handle on each folder. It follows no link.
type walk struct {
	keep  func(path string, d fs.DirEntry) bool // nil keeps all
	visit func(entry) error
	exact bool // read folders' permissions too
}

func (w walk) folder(ctx context.Context, dir *os.Root, name string) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	children, err := f.ReadDir(-1)
	_ = f.Close()
	if err != nil {
		return err
	}
	slices.SortFunc(children, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, d := range children {
		if err := ctx.Err(); err != nil {
			return err
		}
		child := path.Join(name, d.Name())
		special := d.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		if special || w.keep != nil && !w.keep(child, d) {
			continue
		}
		// What could not be unpacked is refused now.
		if _, err := cleanName(child); err != nil {
			return err
		}
		if err := w.child(ctx, dir, child, d); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) child(ctx context.Context, dir *os.Root, name string, d fs.DirEntry) error {
	switch d.Type() {
	case fs.ModeDir:
		sub, err := dir.OpenRoot(d.Name())
		if err != nil {
			return err
		}
		defer sub.Close()
		mode := fs.ModeDir
		if w.exact {
			info, err := d.Info()
			if err != nil {
				return err
			}
			mode |= info.Mode().Perm()
		}
		if err := w.visit(entry{name: name, mode: mode}); err != nil {
			return err
		}
		return w.folder(ctx, sub, name)
	case fs.ModeSymlink:
		target, err := dir.Readlink(d.Name())
		if err != nil {
			return err
		}
		return w.visit(entry{name: name, mode: fs.ModeSymlink, target: target})
	}
	info, err := d.Info()
	if err != nil {
		return err
	}
	// O_NONBLOCK, in case the file has become a pipe since it was listed.
	f, err := dir.OpenFile(d.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	body := &stream{ctx: ctx, r: f, left: math.MaxInt64, mayEnd: true}
	return w.visit(entry{name: name, mode: info.Mode().Perm(), size: info.Size(), modified: info.ModTime(), body: body})
}
