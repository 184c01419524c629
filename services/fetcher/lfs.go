package fetcher

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const (
	pointerStart = "version https://git-lfs.github.com/spec/"
	maxPointer   = 1024
)

// lfsPointers names the files that Git LFS keeps elsewhere, or returns "".
func lfsPointers(tree fs.FS) string {
	var files []string
	usesLFS := false
	_ = fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files = append(files, name)
		}
		if path.Base(name) == ".gitattributes" {
			text, _ := project.Read(tree, name, project.MaxManifest)
			usesLFS = usesLFS || bytes.Contains(text, []byte("filter=lfs"))
		}
		return nil
	})
	if !usesLFS {
		return ""
	}
	files = slices.DeleteFunc(files, func(name string) bool {
		text, _ := project.Read(tree, name, maxPointer)
		return !bytes.HasPrefix(text, []byte(pointerStart))
	})
	if len(files) == 0 {
		return ""
	}
	return fmt.Sprintf("the content of %s (Git LFS, %d in all; have GitHub include LFS objects in archives, in the repository's settings)",
		shorten(strings.Join(files, ", "), maxMessage), len(files))
}
