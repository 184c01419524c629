package plan_test

import (
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/plan"
)

const (
	goMod  = "module example.com/weather/v2\n\ngo 1.24.1\n"
	goMain = "package main\n"
)

func TestGoMainPackageChoice(t *testing.T) {
	for name, c := range map[string]struct {
		files     files
		dir, want string
	}{
		"the top":        {files{"main.go": goMain, "cmd/weather/a.go": goMain}, "", "."},
		"the module's":   {files{"cmd/weather/a.go": goMain, "cmd/mcpcurl/a.go": goMain}, "", "./cmd/weather"},
		"the only one":   {files{"app/a.go": "\ufeff" + goMain, "examples/a/a.go": goMain, "lib/a.go": "package lib"}, "", "./app"},
		"not generators": {files{"a.go": "//go:build ignore\n\n" + goMain, "a_test.go": goMain, "b.go": "package b", "cmd/x/a.go": goMain}, "", "./cmd/x"},
		"--dir":          {files{"cmd/a/a.go": goMain, "cmd/b/a.go": goMain}, "cmd/b", "."},
		"start":          {files{"cmd/a/a.go": goMain, "cmd/b/a.go": goMain, "slipway.toml": "start = 'go run ./cmd/b/ stdio'"}, "", "./cmd/b"},
	} {
		p := detect(t, c.files.with(files{"go.mod": goMod}), plan.Options{Dir: c.dir})
		if args := p.Build[0].Args; args[len(args)-1] != c.want {
			t.Errorf("%s: %q", name, args)
		}
		equal(t, p.Versions, []string{">=1.24.1"})
	}
}

func TestGoUsesOnlyAWorkspaceThatListsTheModule(t *testing.T) {
	tree := files{"a/go.mod": goMod, "a/main.go": goMain}
	for work, want := range map[string]string{"use ./a": "GOWORK=/app/go.work", "use ./b": "GOWORK=off"} {
		p := detect(t, tree.with(files{"go.work": work}), plan.Options{Dir: "a"})
		equal(t, strings.Contains(strings.Join(p.Build[0].Env, " "), want), true)
	}
}

func TestRefusalsOfPythonAndGoNameTheCause(t *testing.T) {
	for want, tree := range map[string]files{
		`several main packages: cmd/a, cmd/b; set start = "go run ./cmd/a"`: {"go.mod": goMod, "cmd/a/a.go": goMain, "cmd/b/a.go": goMain},
		"hold no main package": {"go.mod": goMod, "a.go": "package a"},
		"go.mod:4: ":           {"go.mod": goMod + "require nothing\n", "main.go": goMain},
		"slipway.toml:1: start must name a main package":    {"go.mod": goMod, "main.go": goMain, "slipway.toml": "start = 'go run -toolexec=x'"},
		`slipway.toml:1: programs has "a;b"`:                {"go.mod": goMod, "slipway.toml": "programs = ['a;b']"},
		"requirements.txt:2: gone.txt is not in the source": {"requirements.txt": "mcp\r\n-r gone.txt\r\n"},
		"a.py:3: not valid TOML":                            {"a.py": "import fastmcp\n# /// script\n# dependencies = mcp\n# ///\n"},
		"uv.lock:2: not valid TOML":                         {"pyproject.toml": sdkProject, "uv.lock": "version = 1\n<<<<<<< HEAD\n"},
		"fastmcp.json:2: not valid JSON":                    {"requirements.txt": "", "fastmcp.json": "{\n,}"},
	} {
		if _, err := plan.Detect(tree.fs(), plan.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
