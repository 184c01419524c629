package builder

import (
	"bytes"
	"io/fs"
	"path"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// mendScripts lets each script of a Node source be run by its name, which Windows editors and archives take away.
func (b *build) mendScripts() error {
	if b.plan.Runtime != "node" {
		return nil
	}
	files := b.workspace.app.FS()
	return fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || !slices.Contains([]string{"", ".sh", ".bash", ".js", ".mjs", ".cjs"}, path.Ext(name)) {
			return err
		}
		if !bytes.HasPrefix(node.Head(files, name), []byte("#!")) {
			return nil
		}
		return b.workspace.makeRunnable(name)
	})
}

// makeRunnable sets a file's run bit. A script also loses a byte order mark, and CRLF line ends if its first line has one.
func (w *workspace) makeRunnable(name string) error {
	if bytes.HasPrefix(node.Head(w.app.FS(), name), []byte("#!")) {
		if info, err := w.app.Stat(name); err == nil && info.Size() <= project.MaxManifest {
			saved, err := w.app.ReadFile(name)
			if err != nil {
				return err
			}
			text := bytes.TrimPrefix(saved, []byte("\ufeff"))
			if first, _, _ := bytes.Cut(text, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
				text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
			}
			if len(text) != len(saved) {
				if err := w.app.WriteFile(name, text, 0o755); err != nil {
					return err
				}
			}
		}
	}
	return w.app.Chmod(name, 0o755)
}
