package builder

import (
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// filter chooses a part of a tree. False for a folder leaves out all that it holds.
type filter func(path string, d fs.DirEntry) bool

func set(paths []string) map[string]bool {
	members := make(map[string]bool, len(paths))
	for _, p := range paths {
		members[p] = true
	}
	return members
}

// skipping chooses everything but these paths.
func skipping(paths ...string) filter {
	skipped := set(paths)
	return func(name string, _ fs.DirEntry) bool { return !skipped[name] }
}

// around chooses everything but the content of these folders, which stay, empty, as places to mount on.
func around(folders []string, also filter) filter {
	emptied := set(folders)
	return func(name string, d fs.DirEntry) bool { return !emptied[path.Dir(name)] && also(name, d) }
}

// inside chooses these folders, their content, and the folders that lead to them.
func inside(folders []string, also filter) filter {
	chosen, leading := set(folders), map[string]bool{}
	for _, folder := range folders {
		for dir := path.Dir(folder); dir != "."; dir = path.Dir(dir) {
			leading[dir] = true
		}
	}
	return func(name string, d fs.DirEntry) bool {
		found := leading[name]
		for i := len(name); i > 0 && !found; i = strings.LastIndexByte(name[:i], '/') {
			found = chosen[name[:i]]
		}
		return found && also(name, d)
	}
}

// filtered lists only the entries that a filter chooses.
type filtered struct {
	fs.FS
	keep filter
}

func (f filtered) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(f.FS, dir)
	return slices.DeleteFunc(entries, func(d fs.DirEntry) bool { return !f.keep(path.Join(dir, d.Name()), d) }), err
}

// measurement sums up a part of a tree, so that a change to it can be noticed without reading it.
type measurement struct {
	size int64
	sum  uint64
}

func measure(root *os.Root, keep filter) measurement {
	var m measurement
	h := fnv.New64a()
	_ = fs.WalkDir(filtered{root.FS(), keep}, ".", func(name string, d fs.DirEntry, err error) error {
		_, _ = fmt.Fprintln(h, name, err)
		if err != nil {
			return nil //nolint:nilerr // it is in the sum
		}
		if info, err := d.Info(); err == nil && d.IsDir() { // its time changes with entries that the filter leaves out, such as caches
			_, _ = fmt.Fprintln(h, uint32(info.Mode()))
		} else if err == nil {
			_, _ = fmt.Fprintln(h, uint32(info.Mode()), info.Size(), stamp(info))
			m.size += fileSize(d)
		}
		return nil
	})
	m.sum = h.Sum64()
	return m
}

// fileSize is capped, so that sparse files cannot overflow a sum.
func fileSize(d fs.DirEntry) int64 {
	info, err := d.Info()
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	return min(info.Size(), 1<<40)
}
