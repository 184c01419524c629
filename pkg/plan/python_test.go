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

// uvLock locks sdkProject.
func uvLock(sdk string) string {
	return "[[package]]\nname = 'my-server'\ndependencies = [{ name = 'mcp' }]\n" + locked("mcp", sdk) + locked("anyio", "4.1.0")
}

func locked(name, version string) string {
	return "[[package]]\nname = '" + name + "'\nversion = '" + version + "'\n"
}

// listed returns the lines of a file that the plan writes for uv.
func listed(p deployment.Plan, name string) []string {
	for _, step := range p.Install {
		if step.Name == "listing the "+name {
			return step.Args[6:]
		}
	}
	return nil
}

func TestPythonPatterns(t *testing.T) {
	const scripts = "[project.scripts]\ns = 'my_server:main'\n"
	for name, c := range map[string]struct {
		files files
		want  []string // the start of each step after making the venv
	}{
		"package":           {files{"pyproject.toml": sdkProject + scripts + buildSystem, "my_server/__init__.py": ""}, []string{"uv pip install --no-editable --requirements pyproject.toml", "uv pip install --no-deps"}},
		"locked package":    {files{"pyproject.toml": sdkProject + scripts + buildSystem, "src/a.py": "", "uv.lock": uvLock("1.9.0")}, []string{"uv sync --frozen --no-default-groups", "uv pip install --no-deps"}},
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
		"/app/bin/a.py": {"requirements.txt": "", "bin/a.py": "", "Dockerfile": "FROM a\nCMD b.py\nFROM b\nENTRYPOINT [\"python\", \\\r\n \"/srv/bin/a.py\"]\nCMD [\"--http\"]"},
		"-m b":          {"requirements.txt": "", "b.py": "", "smithery.yaml": "commandFunction: |-\n  (c) => ({command: 'python', args: ['-m', 'b', c.key]})"},
		"/app/real.py":  {"requirements.txt": "", "real.py": "import fastmcp", "main.py": "def main():\n    print(\"Hello from a!\")\n\n\nif __name__ == \"__main__\":\n    main()\n"},
		"/app/lib/c.py": {"fastmcp.json": `{"source": {"path": "lib/c.py"}}`, "lib/c.py": ""},
		"-c import sys; from d import go; sys.exit(go())": {"setup.cfg": "[options.entry_points]\nconsole_scripts =\n  d = d:go\n", "d.py": ""},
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
	equal(t, strings.Contains(detect(t, server.with(files{"uv.lock": uvLock("1.9.0")}), opts).String(), "--exclude-newer"), false)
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

func TestPoetryDependenciesAreTranslated(t *testing.T) {
	p := detect(t, files{"main.py": "", "pyproject.toml": `[tool.poetry.dependencies]
python = "^3.10"
a = "^0.2.3"
b = "~1.2.3"
c = "*"
d = { version = "1.2.*", extras = ["x", "y"] }
e = { version = "^1", optional = true }
f = [{ version = ">= 1, <2", python = "<3.11" }, { version = "^2.0", python = ">=3.11", platform = "linux" }]
g = { git = "https://example.com/g.git", tag = "v1" }
h = "^0.0"
`, "poetry.lock": locked("A", "0.2.9") + locked("b", "1.1.0") + locked("f", "1.5") + locked("f", "2.1") + locked("z", "3")}, plan.Options{})
	equal(t, p.Versions, []string{">=3.10,<4"})
	equal(t, listed(p, "requirements"), []string{
		"a>=0.2.3,<0.3", "b>=1.2.3,<1.3", "c", "d[x,y]==1.2.*", "f>=1,<2 ; python_full_version < '3.11'",
		"f>=2.0,<3 ; python_full_version >= '3.11' and sys_platform == 'linux'", "g @ git+https://example.com/g.git@v1", "h>=0.0,<0.1",
	})
	equal(t, listed(p, "locked-versions"), []string{"a==0.2.9", "f<=2.1", "z==3"})
}

func TestAnOutdatedLockKeepsTheVersionsThatStillFit(t *testing.T) {
	for dependencies, want := range map[string][]string{
		"'MCP[cli] >= 1.2'": nil,
		"'mcp>=1.10'":       {"anyio==4.1.0"},
		"'mcp', 'anyio'":    {"anyio==4.1.0", "mcp==1.9.0"},
	} {
		manifest := "[project]\nname = 'My.Server'\ndependencies = [" + dependencies + "]"
		p := detect(t, files{"pyproject.toml": manifest, "uv.lock": uvLock("1.9.0"), "main.py": ""}, plan.Options{})
		equal(t, listed(p, "locked-versions"), want)
		equal(t, strings.Contains(p.String(), "uv sync"), want == nil)
	}
}

func TestIncludedRequirementsAreInputsAndDecideTrust(t *testing.T) {
	tree := files{"main.py": "", "requirements.txt": "\ufeff# ours\r\n-r é b/base.txt # shared\r\n", "é b/base.txt": "mcp\n-c ../requirements.txt"}
	p := detect(t, tree, plan.Options{})
	equal(t, p.Inputs, []string{"requirements.txt", "é b/base.txt"})
	equal(t, p.Install[1].Trusted, true)
	equal(t, detect(t, tree.with(files{"é b/base.txt": "-e ."}), plan.Options{}).Install[1].Trusted, false)
}

func TestTheOnlyServerOfAUVWorkspaceIsFound(t *testing.T) {
	tree := files{"pyproject.toml": "[tool.uv.workspace]\nmembers = ['*']", "a/pyproject.toml": "", "b/pyproject.toml": sdkProject, "b/main.py": ""}
	equal(t, detect(t, tree, plan.Options{}).Dir, "b")
}

func TestTheExtraThatHoldsTheSDKIsInstalled(t *testing.T) {
	tree := files{"main.py": "", "pyproject.toml": "[project.optional-dependencies]\ndev = ['mcp']\nserve = ['fastmcp>=2']"}
	equal(t, strings.Contains(detect(t, tree, plan.Options{}).Install[1].Command(), "--extra serve"), true)
}

func FuzzPythonAndGoManifests(f *testing.F) {
	f.Add("^0.1", "mcp\n-r requirements.txt")
	f.Add("~1.*", "# /// script\n# dependencies = ['a']\nimport fastmcp\nCMD /a/../b.py")
	f.Fuzz(func(t *testing.T, versions, text string) {
		for _, tree := range []files{
			{"pyproject.toml": "[tool.poetry.dependencies]\na = '" + versions + "'", "poetry.lock": locked("a", versions)},
			{"requirements.txt": text, "Dockerfile": text, "smithery.yaml": text, "setup.cfg": text},
			{"a.py": text},
			{"go.mod": text, "a.go": text},
		} {
			if p, err := plan.Detect(tree.fs(), plan.Options{}); err == nil && len(p.Entries) == 0 {
				t.Errorf("a plan with no entry for %q", tree)
			}
		}
	})
}
