package plan_test

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/plan"
)

// digests returns the digest of what the server in dir is built from, and of what its install reads.
func digests(t *testing.T, f files, dir string, commit time.Time) (source, install string) {
	t.Helper()
	fsys := f.fs()
	for _, file := range fsys {
		if target, ok := strings.CutPrefix(string(file.Data), "-> "); ok {
			file.Data, file.Mode = []byte(target), fs.ModeSymlink
		}
		file.ModTime = commit
	}
	p, err := plan.Detect(fsys, plan.Options{Dir: dir, CommitTime: commit})
	if err == nil {
		source, err = plan.Digest(fsys, p)
	}
	if err != nil {
		t.Fatal(err)
	}
	return source, plan.DigestOfInputs(fsys, p)
}

func monorepo() files {
	return files{
		"package.json": `{"workspaces": ["p/js", "p/lib", "p/deep"]}`, "package-lock.json": `{"p/lib": "../lib"}`, "README.md": "", "docs/a.txt": "", "shared/a.js": "",
		"p/js/package.json": `{"name": "js", "files": ["README.md"]}`, "p/js/index.js": "", "p/js/README.md": "See ../lib",
		"p/lib/package.json": `{"name": "@all/library"}`, "p/lib/a.js": "",
		"p/deep/package.json": `{"name": "deep"}`, "p/deep/a.js": "",
		"p/py/pyproject.toml": sdkProject, "p/py/main.py": "",
		"p/pylib/pyproject.toml": "[project]\nname = 'py_library'", "p/pylib/a.py": "",
	}
}

func TestAPushCountsIfTheServerMayUseWhatItChanged(t *testing.T) {
	uses := func(text string) files { return files{"p/js/index.js": text} }
	for name, c := range map[string]struct {
		dir     string
		with    files
		changed string
		counts  bool
	}{
		"its own file":                 {"p/js", nil, "p/js/index.js", true},
		"its own document":             {"p/js", nil, "p/js/README.md", true},
		"the lockfile":                 {"p/js", nil, "package-lock.json", true},
		"configuration above it":       {"p/js", nil, "tsconfig.base.json", true},
		"a folder that is no project":  {"p/js", nil, "shared/a.js", true},
		"another project":              {"p/js", nil, "p/lib/a.js", false},
		"another language":             {"p/py", nil, "p/js/index.js", false},
		"the top's README":             {"p/js", nil, "README.md", false},
		"the docs":                     {"p/js", nil, "docs/a.txt", false},
		"anything, from the top":       {".", files{"index.js": ""}, "docs/a.txt", true},
		"a dependency":                 {"p/js", files{"p/js/package.json": `{"dependencies": {"@all/library": "*"}}`}, "p/lib/a.js", true},
		"an undeclared import":         {"p/js", uses(`import "@all/library/a.js"`), "p/lib/a.js", true},
		"a relative import":            {"p/js", uses(`import "../lib/a"`), "p/lib/a.js", true},
		"but not its neighbour":        {"p/js", uses(`import "../lib/a"`), "p/deep/a.js", false},
		"a dependency's dependency":    {"p/js", uses(`import "../lib/a"`).with(files{"p/lib/a.js": `require("deep")`}), "p/deep/a.js", true},
		"through a shared file":        {"p/js", uses(`import "../../shared/a.js"`).with(files{"shared/a.js": `import "../p/lib/a.js"`}), "p/lib/a.js", true},
		"a script that lists them all": {"p/js", files{"scripts/release.js": `release("../p/lib")`}, "p/lib/a.js", false},
		"what a used document lists":   {"p/js", uses(`read("../../docs/a.txt")`).with(files{"docs/a.txt": "p/lib/a.js"}), "p/lib/a.js", false},
		"another runtime's package":    {"p/py", files{"p/py/main.py": `print("@all/library")`}, "p/lib/a.js", false},
		"a computed path":              {"p/js", uses("import(`../${name}/a.js`)"), "p/deep/a.js", true},
		"a joined path":                {"p/js", uses(`read(join(top, "docs", "a.txt"))`), "docs/a.txt", true},
		"a served README":              {"p/js", uses(`read("../../README.md")`), "README.md", true},
		"the README beside its own":    {"p/js", uses(`read("README.md"); read(top + "/README.md")`), "README.md", true},
		"a link":                       {"p/js", files{"p/js/a.js": "-> ../lib/a.js"}, "p/lib/a.js", true},
		"a build script":               {"p/js", files{"p/js/package.json": `{"scripts": {"build": "cp ../lib/a.js ."}}`}, "p/lib/a.js", true},
		"TypeScript's paths":           {"p/js", files{"tsconfig.json": `{"paths": {"~/*": ["./p/lib/*"]}}`}, "p/lib/a.js", true},
		"paths with a star":            {"p/js", files{"tsconfig.json": `{"paths": {"~/*": ["p/*"]}}`}, "p/lib/a.js", true},
		"watch":                        {"p/js", files{"p/js/slipway.toml": `watch = ["../l*/**"]`}, "p/lib/a.js", true},
		"watch from the top":           {"p/js", files{"p/js/slipway.toml": `watch = ["d*"]`}, "docs/a.txt", true},
		"a uv workspace member":        {"p/py", files{"p/py/pyproject.toml": "[project]\ndependencies = ['py-library>=1']"}, "p/pylib/a.py", true},
		"a path in UTF-16":             {"p/py", files{"p/py/requirements.txt": "\xff\xfe.\x00.\x00/\x00p\x00y\x00l\x00i\x00b\x00"}, "p/pylib/a.py", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := monorepo().with(c.with)
			before, _ := digests(t, f, c.dir, time.Unix(1e9, 0))
			after, _ := digests(t, f.with(files{c.changed: f[c.changed] + " "}), c.dir, time.Unix(2e9, 0))
			equal(t, before != after, c.counts)
		})
	}
}

func TestEveryFileThatAnInstallerReadsIsAnInput(t *testing.T) {
	f := monorepo().with(files{"pnpm-workspace.yaml": "patchedDependencies: {a: fixes/a}\n", "p/py/uv.lock": "", "pyproject.toml": "", "r/requirements.txt": "six", "r/main.py": ""})
	for dir, changes := range map[string]map[string]bool{
		"p/js": {
			"package.json": true, "package-lock.json": true, "bun.lock": true, "p/deep/package.json": true, ".npmrc": true, "p/js/.npmrc": true,
			"bunfig.toml": true, "pnpm-workspace.yaml": true, "fixes/a": true, "p/js/index.js": false, "p/lib/a.js": false,
		},
		"p/py": {"p/py/pyproject.toml": true, "p/py/uv.lock": true, "pyproject.toml": true, "p/py/main.py": false},
		"r":    {"r/requirements.txt": true, "r/main.py": false},
	} {
		_, before := digests(t, f, dir, time.Time{})
		for file, counts := range changes {
			if _, after := digests(t, f.with(files{file: f[file] + " "}), dir, time.Time{}); (before != after) != counts {
				t.Errorf("%s: %s should count: %v", dir, file, counts)
			}
		}
	}
}

func TestAnInstallThatMayReadAnyFileIsNeverSkipped(t *testing.T) {
	node, python := files{"package.json": sdkPackage, "index.js": ""}, files{"requirements.txt": "mcp", "main.py": ""}
	equal(t, detect(t, node, plan.Options{}).Reinstall+detect(t, python, plan.Options{}).Reinstall, "")
	for name, f := range map[string]files{
		"a command":        node.with(files{"slipway.toml": `install = "npm ci"`}),
		"a folder":         node.with(files{"package.json": `{"dependencies": {"a": "./a"}}`}),
		"a tarball":        node.with(files{"package.json": `{"dependencies": {"a": "a.tgz"}}`}),
		"an override":      node.with(files{"package.json": `{"dependencies": {"a": "1"}, "pnpm": {"overrides": {"b": "./b"}}}`}),
		"a catalog":        node.with(files{"pnpm-workspace.yaml": "catalog:\n  b: file:b"}),
		"hooks":            node.with(files{".pnpmfile.cjs": ""}),
		"copied links":     node.with(files{".npmrc": "install-links=true"}),
		"injected members": node.with(files{"pnpm-workspace.yaml": "injectWorkspacePackages: true"}),
		"a member's command": node.with(files{
			"package.json": `{"main": "index.js", "workspaces": ["a"], "dependencies": {"a": "*"}}`, "a/package.json": `{"name": "a", "bin": "a.js"}`, "a/a.js": "",
		}),
		"itself":           python.with(files{"requirements.txt": "-e ."}),
		"another list":     python.with(files{"requirements.txt": "-r more.txt", "more.txt": "-e ."}),
		"a Python command": python.with(files{"slipway.toml": `install = "uv pip install ."`}),
		"a uv source":      python.with(files{"pyproject.toml": sdkProject + "[tool.uv.sources]\nmcp = {path = 'a'}", "uv.lock": ""}),
	} {
		if detect(t, f, plan.Options{}).Reinstall == "" {
			t.Errorf("%s: the install may be skipped", name)
		}
	}
}
