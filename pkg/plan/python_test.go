package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
)

const (
	python      = "/app/.venv/bin/python "
	buildSystem = "[build-system]\nrequires = ['hatchling']\n"
)

func TestPythonPatterns(t *testing.T) {
	const scripts = "[project.scripts]\ns = 'my_server:main'\n"
	for name, c := range map[string]struct {
		files files
		want  []string // the start of each step after making the venv
	}{
		"package":           {files{"pyproject.toml": sdkProject + scripts + buildSystem, "my_server/__init__.py": ""}, []string{"uv pip install --no-editable --requirements pyproject.toml", "uv pip install --no-deps"}},
		"locked package":    {files{"pyproject.toml": sdkProject + scripts + buildSystem, "src/a.py": "", "uv.lock": ""}, []string{"uv sync --frozen --no-default-groups", "uv pip install --no-deps"}},
		"no build system":   {files{"pyproject.toml": sdkProject, "src/a.py": "", "requirements.txt": "", "main.py": ""}, []string{"uv pip install --no-editable --requirements pyproject.toml"}},
		"no package folder": {files{"pyproject.toml": sdkProject + buildSystem, "main.py": ""}, []string{"uv pip install --no-editable --requirements pyproject.toml"}},
		"legacy":            {files{"pyproject.toml": "[tool.ruff]", "requirements.txt": "mcp", "main.py": ""}, []string{"uv pip install --no-editable --requirements requirements.txt"}},
	} {
		steps := detect(t, c.files, plan.Options{}).Install
		steps = steps[1:]
		c.want = slices.Insert(c.want, 1, "(compiling the dependencies")
		if !slices.EqualFunc(steps, c.want, func(s deployment.Step, want string) bool { return strings.HasPrefix(s.Command(), want) }) {
			t.Errorf("%s: %q", name, commands(steps))
		}
	}
}

func TestPythonEntryOrder(t *testing.T) {
	order := []string{"__main__.py", "src/__main__.py", "server.py", "main.py", "app.py", "run.py"}
	tree := files{"pyproject.toml": sdkProject}
	for _, file := range slices.Backward(order) {
		tree[file] = ""
		equal(t, start(t, tree), python+"/app/"+file)
	}
	installed := []string{".slipway/site/bin/gui", ".slipway/site/bin/cli"}
	tree["pyproject.toml"] += buildSystem + "[project.gui-scripts]\ngui = 'a:b'\n"
	equal(t, start(t, tree, installed...), python+"/app/.slipway/site/bin/gui")
	tree["pyproject.toml"] += "[project.scripts]\ncli = 'a:b'\n"
	equal(t, start(t, tree, installed...), python+"/app/.slipway/site/bin/cli")
}

func TestPythonEntriesBeyondTheUsualNames(t *testing.T) {
	for want, tree := range map[string]files{
		"-c import sys; from flat import app; sys.exit(app.run())": {"pyproject.toml": sdkProject + "[project.scripts]\ns = 'flat:app.run'", "flat.py": ""},
		"-m weather":      {"requirements.txt": "", "src/weather/__main__.py": "", "tests/__main__.py": ""},
		"/app/weather.py": {"requirements.txt": "", "weather.py": "from fastmcp import FastMCP", "other.py": "import os"},
		"-m a.tools":      {"requirements.txt": "", "a/__init__.py": "", "a/tools.py": "from mcp.server import S\nfrom . import b"},
		"-m a.b --stdio":  {"requirements.txt": "", "a/b.py": "", "main.py": "", "slipway.toml": "start = 'python3 -m a.b --stdio'"},
	} {
		equal(t, start(t, tree), python+want)
	}
}

func TestPythonVersionConstraints(t *testing.T) {
	p := detect(t, files{"pyproject.toml": sdkProject + "requires-python = '>=3.10'", ".python-version": "# ours\n3.12.4\n", "main.py": ""}, plan.Options{})
	equal(t, append(p.Versions, p.Prefer), []string{">=3.10", "==3.12.*"})
}

func TestOnlyUnlockedDependenciesResolveAsOfTheCommit(t *testing.T) {
	const flag = "--exclude-newer 2025-03-01T11:00:00Z"
	opts := plan.Options{CommitTime: time.Date(2025, 3, 1, 12, 0, 0, 0, time.FixedZone("", 3600))}
	server := files{"pyproject.toml": sdkProject, "main.py": ""}
	equal(t, strings.Contains(detect(t, server, opts).Install[1].Command(), flag), true)
	equal(t, strings.Contains(detect(t, server.with(files{"uv.lock": ""}), opts).String(), "--exclude-newer"), false)
}

func TestOnlyAWheelInstallOfPlainRequirementsIsTrusted(t *testing.T) {
	for _, c := range []struct {
		files   files
		trusted bool
	}{
		{files{"requirements.txt": "# see https://example.com\nmcp[cli]>=1 \\\n  --hash=sha256:00\n"}, true},
		{files{"requirements.txt": "--index-url https://example.com\nmcp"}, false},
		{files{"requirements.txt": "a @ https://example.com/${UV_DEFAULT_INDEX}"}, false},
		{files{"requirements.txt": "."}, false},
		{files{"requirements.txt": "mcp", "uv.toml": ""}, false},
		{files{"pyproject.toml": sdkProject + "[[tool.uv.index]]\nurl = 'https://example.com'"}, false},
		{files{"pyproject.toml": "[project]\ndynamic = ['dependencies']"}, false},
	} {
		step := detect(t, c.files.with(files{"main.py": ""}), plan.Options{CommitTime: time.Unix(1e9, 0)}).Install[1]
		if step.Trusted != c.trusted {
			t.Errorf("%v: trusted is %v", c.files, step.Trusted)
		}
		for _, s := range append(step.Fallbacks, step) {
			if s.Trusted && !slices.Contains(s.Args, "--no-build") {
				t.Errorf("%s is trusted, and may build", s.Command())
			}
		}
	}
}
