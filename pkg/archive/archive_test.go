package archive_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/archive"
)

var limits = archive.Limits{Bytes: 1 << 20, Files: 1000}

// failer is what the helpers need of a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A member is one entry of an archive that a test writes.
type member struct {
	kind       byte
	name, text string // text is a file's content or a link's target
}

func file(name, text string) member       { return member{tar.TypeReg, name, text} }
func folder(name string) member           { return member{tar.TypeDir, name, ""} }
func symlink(name, target string) member  { return member{tar.TypeSymlink, name, target} }
func hardLink(name, target string) member { return member{tar.TypeLink, name, target} }

func tarOf(t failer, members ...member) []byte {
	t.Helper()
	var b bytes.Buffer
	tw := tar.NewWriter(&b)
	for _, m := range members {
		h := &tar.Header{Typeflag: m.kind, Name: m.name, Mode: 0o600, Linkname: m.text}
		if m.kind == tar.TypeReg {
			h.Size, h.Linkname = int64(len(m.text)), ""
		}
		must(t, tw.WriteHeader(h))
		_, err := tw.Write([]byte(m.text)[:h.Size])
		must(t, err)
	}
	must(t, tw.Close())
	return b.Bytes()
}

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	gz, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = gz.Write(data)
	_ = gz.Close()
	return b.Bytes()
}

// newRoot returns an empty folder inside a yard, and checks when the test ends
// that the yard is as it was.
func newRoot(t testing.TB) *os.Root {
	t.Helper()
	yard := t.TempDir()
	must(t, os.WriteFile(filepath.Join(yard, "outside"), []byte("untouched"), 0o600))
	must(t, os.Mkdir(filepath.Join(yard, "root"), 0o700))
	root, err := os.OpenRoot(filepath.Join(yard, "root"))
	must(t, err)
	t.Cleanup(func() {
		must(t, root.Close())
		must(t, os.RemoveAll(root.Name()))
		same(t, list(t, yard), map[string]string{"outside": "untouched"})
	})
	return root
}

// write makes a tree in the notation of list.
func write(t failer, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		full := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(full), 0o700))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, full))
		} else if strings.HasSuffix(name, "/") {
			must(t, os.MkdirAll(full, 0o700))
		} else {
			must(t, os.WriteFile(full, []byte(text), 0o600))
		}
	}
}

// list maps files to their text, links to "-> target" and empty folders, with a final slash, to "".
func list(t failer, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(full string, d fs.DirEntry, err error) error {
		if err != nil || full == dir {
			return err
		}
		name := filepath.ToSlash(full[len(dir)+1:])
		delete(files, filepath.ToSlash(filepath.Dir(name))+"/")
		switch d.Type() {
		case fs.ModeDir:
			files[name+"/"] = ""
		case fs.ModeSymlink:
			var target string
			target, err = os.Readlink(full)
			files[name] = "-> " + target
		default:
			var text []byte
			text, err = os.ReadFile(full)
			files[name] = string(text)
		}
		return err
	}))
	return files
}

func same(t failer, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("the tree is\n%q\nwant\n%q", got, want)
	}
}
