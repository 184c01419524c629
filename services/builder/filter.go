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
	return func(name string, d fs.DirEntry) bool {
		for _, folder := range folders {
			if strings.HasPrefix(name, folder+"/") || strings.HasPrefix(folder+"/", name+"/") {
				return also(name, d)
			}
		}
		return false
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

// of returns keep, which now also adds what it chooses to the measurement.
func (m *measurement) of(keep filter) filter {
	return func(name string, d fs.DirEntry) bool {
		if !keep(name, d) {
			return false
		}
		h := fnv.New64a()
		_, _ = h.Write([]byte(name))
		// A folder's time changes with entries that the filter leaves out, such as caches.
		if info, err := d.Info(); err == nil && !d.IsDir() {
			_, _ = fmt.Fprint(h, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		m.size, m.sum = m.size+fileSize(d), m.sum+h.Sum64()
		return true
	}
}

func measure(root *os.Root, keep filter) measurement {
	var m measurement
	_ = fs.WalkDir(filtered{root.FS(), m.of(keep)}, ".", func(string, fs.DirEntry, error) error { return nil })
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
