//go:build linux

package e2e

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

//go:embed testdata/server.js
var serverJS string

// files are a source's texts, by path.
type files map[string]string

// fixture is testdata/server.js as a repository, with more files laid over it.
func fixture(more ...files) files {
	all := files{"package.json": `{"name": "fixture", "main": "index.js"}`, "index.js": serverJS}
	for _, f := range more {
		maps.Copy(all, f)
	}
	return all
}

// building is the fixture with a build script.
func building(script string) files {
	manifest, _ := json.Marshal(map[string]any{"name": "fixture", "main": "index.js", "scripts": map[string]string{"build": script}})
	return fixture(files{"package.json": string(manifest)})
}

// unique is a name, or a marker, that no other test has.
func unique() string { return "s" + strings.ToLower(rand.Text()[:12]) }

// folder writes a source to disk.
func folder(t *testing.T, f files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), unique())
	for name, text := range f {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// repository is a source on GitHub. Its server gets its name.
type repository struct {
	*githubtest.Repo
	name, source string
}

func push(t *testing.T, f files, o githubtest.Options) repository {
	t.Helper()
	name := unique()
	repo, err := github.Create("acme/"+name, f, o)
	check(t, err)
	return repository{repo, name, "acme/" + name}
}

func (r repository) commit(t *testing.T, branch string, f files) string {
	t.Helper()
	sha, err := r.Commit(branch, "Change files", f)
	check(t, err)
	return sha
}

// spoil applies a fault to the requests for this repository alone.
func (r repository) spoil(t *testing.T, f githubtest.Fault) {
	f.Path = r.name
	t.Cleanup(github.Inject(f))
}
