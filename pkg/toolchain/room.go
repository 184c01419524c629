package toolchain

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// DefaultSize is what the folder of fetched tools may hold.
const DefaultSize = 5 << 30

// scratch makes a folder for one download.
func (t *Toolchain) scratch() (string, error) {
	if err := os.MkdirAll(t.dir, 0o755); err != nil {
		return "", err
	}
	t.sweep()
	if err := t.makeRoom(); err != nil {
		return "", err
	}
	return os.MkdirTemp(t.dir, "fetch-")
}

// sweep removes what killed processes left behind.
func (t *Toolchain) sweep() {
	for _, dir := range expand([]string{filepath.Join(t.dir, "fetch-*")}) {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > 2*fetchTimeout {
			_ = os.RemoveAll(dir)
		}
	}
}

// makeRoom comes before each fetch, since repositories choose runtimes' versions and could fill the disk with them. It
// removes no runtime: a live release may run on it.
func (t *Toolchain) makeRoom() error {
	if sizeOf(t.dir) < t.size {
		return nil
	}
	var patterns, current []string
	for name, p := range t.pins {
		name, _, _ = strings.Cut(name, "@")
		if name == "bun" { // which is a runtime too
			continue
		}
		patterns = append(patterns, filepath.Join(t.dir, name+"-[0-9]*"))
		current = append(current, name+"-"+p.version+"-")
	}
	for _, dir := range expand(patterns) {
		if !slices.ContainsFunc(current, func(prefix string) bool { return strings.HasPrefix(filepath.Base(dir), prefix) }) {
			_ = os.RemoveAll(dir)
		}
	}
	if used := sizeOf(t.dir); used >= t.size {
		return fmt.Errorf("%s holds %s, and its limit is %s; ask the operator to remove runtimes that no server uses, or to raise --tools-size",
			t.dir, humanize.IBytes(uint64(used)), humanize.IBytes(uint64(t.size)))
	}
	return nil
}

// sizeOf counts what it can read, since other processes share the folder.
func sizeOf(dir string) (size int64) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, d fs.DirEntry, _ error) error {
		if d != nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
