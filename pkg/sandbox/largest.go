package sandbox

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Largest names the n biggest top-level entries of fsys, for quota errors:
// "node_modules/x 210 MiB, dist 40 MiB". Dependencies are named one by one.
func Largest(fsys fs.FS, n int) string {
	sizes := map[string]int64{}
	walkFiles(fsys, func(path string, size int64) { sizes[owner(path)] += size })
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
	names = names[:max(0, min(n, len(names)))]
	for i, name := range names {
		names[i] += " " + humanize.IBytes(uint64(sizes[name]))
	}
	return strings.Join(names, ", ")
}

// owner is the package that a file belongs to, or else its top-level entry.
func owner(path string) string {
	parts := strings.Split(path, "/")
	i := slices.IndexFunc(parts[:len(parts)-1], func(part string) bool {
		return part == "node_modules" || part == "site-packages"
	})
	if i < 0 {
		return parts[0]
	}
	if strings.HasPrefix(parts[i+1], "@") {
		i++
	}
	return strings.Join(parts[:min(i+2, len(parts))], "/")
}

// walkFiles skips what it cannot read: a sandbox may be changing the tree.
func walkFiles(fsys fs.FS, visit func(path string, size int64)) {
	_ = fs.WalkDir(fsys, ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				visit(path, info.Size())
			}
		}
		return nil
	})
}
