// Package project reads the files of a source tree for the runtimes' planners, and the slipway.toml that overrides them.
package project

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// MaxManifest and MaxLockfile bound the files that planning reads.
const (
	MaxManifest = 1 << 20
	MaxLockfile = 32 << 20
)

// Project is a server's folder within a source tree.
type Project struct {
	FS         fs.FS
	Dir        string
	Name       string    // the server's name
	CommitTime time.Time // zero when the source has no commit
	Settings   Settings
}

// File is the path in the tree of a file in the server's folder.
func (p Project) File(name string) string { return path.Join(p.Dir, name) }

// Has reports whether the server's folder holds this file.
func (p Project) Has(name string) bool { return IsFile(p.FS, p.File(name)) }

// Folders lists the server's folder and each one above it, nearest first.
func (p Project) Folders() []string {
	folders := []string{p.Dir}
	for dir := p.Dir; dir != "."; {
		dir = path.Dir(dir)
		folders = append(folders, dir)
	}
	return folders
}

// Find returns the nearest file with one of these names, in the server's folder or above it, or "".
func (p Project) Find(names ...string) string {
	return cmp.Or(p.FindAll(names...)...)
}

// FindAll returns every file with one of these names in the server's folder or above it, nearest first.
func (p Project) FindAll(names ...string) []string {
	var files []string
	for _, dir := range p.Folders() {
		for _, name := range names {
			if file := path.Join(dir, name); IsFile(p.FS, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// FirstLine is the first line of a file that is neither blank nor a comment, or "".
func (p Project) FirstLine(file string) string {
	text, _ := Read(p.FS, file, MaxManifest)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			return line
		}
	}
	return ""
}

// InApp is the path at which a build or a server sees a file of the tree.
func InApp(file string) string { return path.Join("/app", file) }

// IsFile reports whether name is a regular file, or a link to one.
func IsFile(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.Mode().IsRegular()
}

// IsDir reports whether name is a folder, or a link to one.
func IsDir(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.IsDir()
}

// IsPlainDir reports whether name is a folder that no link leads to.
func IsPlainDir(fsys fs.FS, name string) bool {
	return !slices.ContainsFunc(Project{Dir: name}.Folders(), func(dir string) bool {
		info, err := fs.Lstat(fsys, dir)
		return err != nil || !info.IsDir()
	})
}

// Read returns a file as UTF-8 without a byte order mark.
func Read(fsys fs.FS, name string, limit int64) ([]byte, error) {
	// Opening a FIFO would block for ever.
	if !IsFile(fsys, name) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, &deployment.Failure{Cause: fmt.Sprintf("%s is over the limit of %d MiB", name, limit>>20), Next: "make it smaller"}
	}
	return Decode(raw)
}

// Head returns the first bytes of a regular file, or none if it cannot be read.
func Head(fsys fs.FS, name string, limit int64) []byte {
	if !IsFile(fsys, name) {
		return nil
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, limit))
	return head
}

// Decode returns a file's content as UTF-8 without a byte order mark.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// ReadJSON decodes a file into v. Its errors name the file and the line.
func ReadJSON(fsys fs.FS, name string, limit int64, v any) error {
	text, err := Read(fsys, name, limit)
	if err != nil {
		return err
	}
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	err = json.Unmarshal(text, v)
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return broken(name, line(e.Offset), "not valid JSON: "+e.Error())
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return broken(name, line(e.Offset), strings.TrimSpace("the value "+e.Field)+" cannot be a JSON "+e.Value)
	}
	return err
}

// ReadTOML decodes a file into v. Its errors name the file and the line.
func ReadTOML(fsys fs.FS, name string, v any) error {
	return ReadTOMLWithin(fsys, name, MaxManifest, v)
}

// ReadTOMLWithin is ReadTOML for a file that may be larger than a manifest.
func ReadTOMLWithin(fsys fs.FS, name string, limit int64, v any) error {
	text, err := Read(fsys, name, limit)
	if err != nil {
		return err
	}
	return DecodeTOML(name, text, v)
}

// DecodeTOML decodes the text of a file into v. Its errors name the file and the line.
func DecodeTOML(name string, text []byte, v any) error {
	return explainTOML(name, toml.Unmarshal(text, v))
}

const correctIt = "correct the file, then deploy again"

func broken(name string, line int, what string) error {
	return &deployment.Failure{Cause: fmt.Sprintf("%s:%d: %s", name, line, what), Next: correctIt}
}

func explainTOML(name string, err error) error {
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := e.Position()
		return broken(name, line, "not valid TOML: "+strings.TrimPrefix(e.Error(), "toml: "))
	}
	if err != nil {
		return &deployment.Failure{Cause: name + ": " + err.Error(), Next: correctIt}
	}
	return nil
}
