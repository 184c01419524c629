package plan_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
)

// files is a source tree, by path.
type files map[string]string

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func detect(t *testing.T, f files, opts plan.Options) deployment.Plan {
	t.Helper()
	p, err := plan.Detect(f.fs(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// start is the command that a plan resolves to, once its build has added these files.
func start(t *testing.T, f files, built ...string) string {
	t.Helper()
	p, tree := detect(t, f, plan.Options{}), f.fs()
	for _, name := range built {
		tree[name] = &fstest.MapFile{}
	}
	entry, err := plan.Resolve(tree, p)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(entry.Args, " ")
}

func commands(steps []deployment.Step) []string {
	var lines []string
	for _, s := range steps {
		lines = append(lines, s.Dir+": "+s.Command())
	}
	return lines
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

const (
	sdkPackage = `{"dependencies": {"@modelcontextprotocol/sdk": "1"}}`
	sdkProject = "[project]\nname = \"My.Server\"\ndependencies = [\"mcp\"]\n"
)

func TestRefusalsNameTheCauseAndTheNextStep(t *testing.T) {
	server := files{"package.json": sdkPackage, "index.js": ""}
	settings := func(text string) files { return server.with(files{"slipway.toml": text}) }
	for name, c := range map[string]struct {
		files files
		dir   string
		want  string
	}{
		"empty source":       {files{"README.md": ""}, "", "found none of package.json, pyproject.toml, requirements.txt, setup.py, setup.cfg, fastmcp.json, go.mod; pass --dir"},
		"missing folder":     {files{"a/package.json": sdkPackage}, "b", "--dir b is not a folder in the source; pass --dir, or set dir in slipway.toml, with one of: a"},
		"folder outside":     {server, "../x", "--dir ../x is not a folder"},
		"several servers":    {files{"package.json": `{"workspaces": ["a"]}`, "a/package.json": sdkPackage, "b/requirements.txt": "mcp"}, "", "with one of: a, b"},
		"no Node entry":      {files{"package.json": `{"main": "lib/x.js"}`}, "", "no entry point: tried lib/x.js, dist/index.js, index.js, build/index.js, server.js; set start in slipway.toml"},
		"no Python entry":    {files{"requirements.txt": "mcp"}, "", "tried __main__.py, src/__main__.py, server.py, main.py, app.py, run.py; set start"},
		"entry outside":      {files{"package.json": `{"bin": "../../x.js"}`}, "", "no entry point"},
		"broken JSON":        {files{"package.json": "{\n\"a\": 1,\n}"}, "", "package.json:3: not valid JSON"},
		"wrong JSON type":    {files{"package.json": "{\n\"dependencies\": 1}"}, "", "package.json:2: "},
		"broken TOML":        {files{"pyproject.toml": "[project]\nname = x"}, "", "pyproject.toml:2: "},
		"huge manifest":      {files{"package.json": strings.Repeat(" ", 2<<20)}, "", "package.json is over the limit of 1 MiB"},
		"unknown installer":  {files{"package.json": `{"packageManager": "cnpm@9", "dependencies": {"a": "1"}}`}, "", `installed with cnpm, which is not supported; set installer = "npm"`},
		"broken lockfile":    {server.with(files{"package-lock.json": "{\n,}"}), "", "package-lock.json:2: not valid JSON"},
		"Go":                 {files{"go.mod": ""}, "", "go.mod:1: there is no module line"},
		"misspelt key":       {settings("# note\nbiuld = \"x\""), "", "slipway.toml:2: biuld is not a setting; the nearest is build"},
		"wrong type":         {settings("\n\nargs = \"x\""), "", "slipway.toml:3: args must be a list of strings"},
		"unknown runtime":    {settings(`runtime = "deno"`), "", `slipway.toml:1: runtime is "deno"; use node or python or go`},
		"start through npx":  {settings(`start = "npx x"`), "", "slipway.toml:1: start must run a file"},
		"start with a shell": {settings(`start = "node a.js && b"`), "", "slipway.toml:1: start must be one plain command"},
		"start through uv":   {files{"requirements.txt": "", "slipway.toml": `start = "uv run x.py"`}, "", "not started through uv"},
		"writable outside":   {settings(`writable = ["../x"]`), "", "slipway.toml:1: writable"},
		"curl in build":      {files{"package.json": `{"scripts": {"build": "npm run get", "get": "curl x"}}`}, "", "curl"},
		"curl in prebuild":   {files{"package.json": `{"scripts": {"build": "tsc", "prebuild": "curl x"}}`}, "", "the prebuild script in package.json"},
		"curl in settings":   {settings(`install = "curl x"`), "", "install in slipway.toml"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := plan.Detect(c.files.fs(), plan.Options{Dir: c.dir})
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if failure, ok := errors.AsType[*deployment.Failure](err); !ok || failure.Next == "" || failure.Error() != err.Error() {
				t.Errorf("the next step is not apart from the cause: %#v", err)
			}
		})
	}
}

func TestTheFolderComesFromTheFlagThenSettingsThenDetection(t *testing.T) {
	one := files{"x/a/package.json": sdkPackage, "x/a/index.js": "", "docs/package.json": "{}"}
	equal(t, detect(t, one, plan.Options{}).Dir, "x/a")

	two := one.with(files{"b/requirements.txt": "mcp", "b/main.py": "", "slipway.toml": "dir = 'b'\nargs = ['--b']"})
	p := detect(t, two, plan.Options{})
	equal(t, []string{p.Dir, p.Runtime, p.Args[0]}, []string{"b", "python", "--b"})
	p = detect(t, two, plan.Options{Dir: "./x/a/"})
	equal(t, []string{p.Dir, p.Runtime}, []string{"x/a", "node"})
	equal(t, p.Args, nil)
}

func TestTheRuntimeThatDependsOnAnSDKWins(t *testing.T) {
	both := files{"package.json": `{"devDependencies": {"prettier": "3"}}`, "pyproject.toml": sdkProject, "main.py": ""}
	equal(t, detect(t, both, plan.Options{}).Runtime, "python")
}

func TestSettingsOverrideDetection(t *testing.T) {
	p := detect(t, files{
		"package.json": `{"bin": "a.js", "engines": {"node": "18"}, "scripts": {"build": "tsc"}}`,
		"slipway.toml": "runtime = 'node@22'\ninstall = 'npm ci'\nbuild = 'make'\nstart = \"node --no-warnings 'out/my app.js' serve\"\nwritable = ['cache/']",
	}, plan.Options{})
	equal(t, p.Versions, []string{"22"})
	equal(t, p.Install[0].Script, "npm ci")
	equal(t, commands(p.Build), []string{".: make"})
	equal(t, p.Entries[0].Args, []string{"{runtime}", "--no-warnings", "/app/out/my app.js", "serve"})
	equal(t, p.Writable, []string{"cache"})
}

func TestSettingsPastedWithNoBreakSpacesMeanTheSame(t *testing.T) {
	p := detect(t, files{"package.json": "{}", "slipway.toml": "build\u00a0= 'tsc\u00a0-b'\nstart = 'node\u00a0a.js'"}, plan.Options{})
	equal(t, commands(p.Build), []string{".: tsc -b"})
	equal(t, p.Entries[0].Args, []string{"{runtime}", "/app/a.js"})
}

func TestCheckRefusesAScriptThatWasPutIntoAPlan(t *testing.T) {
	p := deployment.Plan{Install: []deployment.Step{{Fallbacks: []deployment.Step{{Dir: ".", Script: "wget x"}}}}}
	if plan.Check(fstest.MapFS{}, p) == nil {
		t.Error("accepted")
	}
}

func TestExamplesPlanTheSameAfterJSONAndWithBOMAndCRLF(t *testing.T) {
	for _, name := range []string{"hello", "node-plain", "python-package", "python-script", "python-legacy"} {
		clean, saved, example := files{}, files{}, os.DirFS("../../examples/"+name)
		err := fs.WalkDir(example, ".", func(file string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			text, err := fs.ReadFile(example, file)
			clean[file], saved[file] = string(text), "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		opts := plan.Options{CommitTime: time.Unix(1e9, 0)}
		want := detect(t, clean, opts)
		equal(t, detect(t, saved, opts), want)

		var decoded deployment.Plan
		encoded, _ := json.Marshal(want)
		if err := json.Unmarshal(encoded, &decoded); err != nil {
			t.Fatal(err)
		}
		equal(t, decoded.String(), want.String())
	}
}

func FuzzDetectGivesAnEntryOrAnError(f *testing.F) {
	f.Add(`{"bin": {"a": "a.js"}, "workspaces": ["**"], "scripts": {"build": "npm run build && husky", "start": "node -r"}}`, "", "")
	f.Add("", sdkProject+"[project.scripts]\na = 'a:b'\n[build-system]", "start = 'python -m'")
	f.Add("{}", "", "runtime = 'node@22'\nargs = [1]")
	f.Fuzz(func(t *testing.T, manifest, pyproject, settings string) {
		tree := files{"package.json": manifest, "pyproject.toml": pyproject, "slipway.toml": settings, "a.js": "", "a.py": ""}
		maps.DeleteFunc(tree, func(name, text string) bool { return text == "" && !strings.HasPrefix(name, "a.") })
		p, err := plan.Detect(tree.fs(), plan.Options{})
		if err == nil && (len(p.Entries) == 0 || slices.ContainsFunc(p.Entries, func(e deployment.Entry) bool { return len(e.Args) < 2 })) {
			t.Errorf("no usable entry in\n%s", p)
		}
	})
}
