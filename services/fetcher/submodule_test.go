package fetcher_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func addSubmodule(files map[string]string, dir, url string, repo *githubtest.Repo) map[string]string {
	files[".gitmodules"] += fmt.Sprintf("[submodule %q]\r\n\tpath = %s\r\n\turl = %s\r\n", dir, dir, url)
	files[dir] = "submodule " + must(repo.Head("main"))
	return files
}

func TestSubmodulesAreFetchedAtTheirCommitsOrNamed(t *testing.T) {
	r := newRig(t, withToken, func(c *fetcher.Config, _ *githubtest.Server) { c.Quota = 1 << 20 })
	create := func(name string, files map[string]string, private bool) *githubtest.Repo {
		return must(r.github.Create(name, files, githubtest.Options{Private: private}))
	}
	half := strings.Repeat(rand.Text(), 24_000)
	inner := create("other/inner", map[string]string{"a": "inner"}, false)
	lib := create("acme/lib", addSubmodule(map[string]string{"a": "pinned"}, "in", "git@github.com:other/inner.git", inner), false)
	files := addSubmodule(server("", half), "vendor/my lib", "../lib.git", lib)
	addSubmodule(files, "big", "https://github.com/acme/big", create("acme/big", map[string]string{"a": half}, false))
	addSubmodule(files, "hidden", "https://github.com/acme/hidden", create("acme/hidden", map[string]string{"a": "hidden"}, true))
	addSubmodule(files, "away", "https://me:hunter2@git.example.com/acme/lib", lib)
	create("acme/tools", files, false)
	must(lib.Commit("main", "Later", map[string]string{"a": "later"}))

	d := r.fetches(tools(""))
	tree := r.snapshot(d).FS()
	if got := string(must(fs.ReadFile(tree, "vendor/my lib/a"))) + " " + string(must(fs.ReadFile(tree, "vendor/my lib/in/a"))); got != "pinned inner" {
		t.Errorf("got %q", got)
	}
	contains(t, d.LeftOut, "submodule big (the source is over quota", "submodule hidden (a private one", "submodule away (it is not on this GitHub)")
	if _, err := fs.Stat(tree, "hidden/a"); err == nil {
		t.Error("a public repository was given a private one's code")
	}
}

func TestAnLFSPointerIsTheLikelyCauseOfAFailure(t *testing.T) {
	r := newRig(t)
	must(r.github.Create("acme/tools", map[string]string{
		".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
	}, githubtest.Options{}))
	r.fails(tools(""), "likely cause: the source lacks the content of model.bin (Git LFS, 1 in all")
}

func TestOnlyAFailureThatMayPassIsMarkedSo(t *testing.T) {
	r := newRig(t)
	r.create(githubtest.Options{})
	for _, c := range []struct {
		fault   githubtest.Fault
		passing bool
	}{{githubtest.Fault{Status: 502}, true}, {githubtest.Fault{Download: true, Cut: true}, true}, {githubtest.Fault{Status: 403}, true}, {githubtest.Fault{Status: 404}, false}} {
		remove := r.github.Inject(c.fault)
		if d := r.do(deployment.Deployment{Source: tools("")}); d.Error == nil || d.Error.Passing != c.passing {
			t.Errorf("%+v: got %#v", c.fault, d.Error)
		}
		remove()
	}
}
