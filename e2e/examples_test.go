//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// expectation is what an example must show besides its greeting. No other test need build it again for that.
type expectation struct {
	application, dependencies []string // patterns that match in each layer, or with "!" do not
	runtime                   string
	logs, neverLogs           []string // of the build
	hasEnvTool                bool
	// These run around the example's own deploy, so as to share its install.
	before, after func(*testing.T, repository)
}

func expectations() map[string]expectation {
	const packages = ".venv/lib/python*/site-packages/"
	quick := func(application, dependencies []string) expectation {
		return expectation{application: application, dependencies: dependencies, neverLogs: []string{"$ npm", "another way"}, hasEnvTool: true}
	}
	atFirstTry := func(runtime, ran string) expectation {
		return expectation{runtime: runtime, logs: []string{ran}, neverLogs: []string{"another way"}}
	}
	return map[string]expectation{
		"hello":          quick([]string{"dist/index.js", "!node_modules/*", "!.slipway/*"}, []string{"node_modules/zod", "!node_modules/typescript", "!node_modules/@types/*", "!dist"}),
		"node-plain":     quick([]string{"index.js", "!bun.lock"}, []string{"node_modules/zod", "!index.js"}),
		"python-package": quick([]string{".slipway/site/hello_package/__pycache__/*.pyc", "!.venv/*"}, []string{packages + "mcp-2.*", "!" + packages + "*hello*"}),
		"python-script":  quick([]string{"server.py", "!.slipway/*"}, []string{packages + "mcp/__pycache__/*.pyc"}),
		"python-legacy":  quick([]string{"main.py"}, []string{packages + "mcp-1.*"}),

		"node-bun":        atFirstTry("bun", "entry: main.ts"),
		"node-bundle":     atFirstTry("node", "entry: server/main.js"),
		"node-native":     atFirstTry("node", "gyp info ok"),
		"node-typescript": atFirstTry("node", "entry: src/index.ts"),
		"node-workspace":  atFirstTry("node", "$ yarn@1 install --frozen-lockfile"),
		"node-yarn":       atFirstTry("node", "$ yarn@4 install --immutable"),

		"go-plain":    {after: checkGoReleases},
		"python-http": {before: finishWithASecret},

		"python-poetry":     {dependencies: []string{packages + "six-1.16.0.*"}},
		"python-setuptools": {dependencies: []string{packages + "docopt.py"}},
		"python-workspace":  {dependencies: []string{"packages/server/" + packages + "hello_greeting.py"}},
	}
}

func TestEveryExampleGoesFromGitHubToACall(t *testing.T) {
	t.Parallel()
	examples, err := os.ReadDir("../examples")
	check(t, err)
	unmet := expectations()
	for _, example := range examples {
		want := unmet[example.Name()]
		delete(unmet, example.Name())
		t.Run(example.Name(), func(t *testing.T) {
			t.Parallel()
			name := example.Name() + "-" + unique()
			repo, err := github.CreateFromFolder("acme/"+name, filepath.Join("../examples", example.Name()), githubtest.Options{})
			check(t, err)
			r := repository{repo, name, "acme/" + name}
			if want.before != nil {
				want.before(t, r)
			}
			head, err := repo.Head("main")
			check(t, err)

			server := shared.deploy(t, r.source, "--env", "COLOUR=sea green", "--env", "MARKER="+name)
			equal(t, server.Commit, head)
			equal(t, server.URL, shared.URL+"/t/default/"+name+"/mcp")
			if example.Name() == "python-package" {
				equal(t, server.Spec, "git+https://github.com/acme/"+name+".git@"+head)
			}
			s := shared.connect(t, name)
			s.greets()
			if want.hasEnvTool {
				equal(t, s.call("env", "name", "COLOUR"), "sea green")
			}
			if want.runtime != "" {
				equal(t, server.Runtime.Name, want.runtime)
			}
			log := shared.run(t, "logs", name, "--build")
			contains(t, log, want.logs...)
			lacks(t, log, want.neverLogs...)
			if want.dependencies != nil {
				application, dependencies := layersOf(t, "MARKER="+name)
				hasFiles(t, application, want.application...)
				hasFiles(t, dependencies, want.dependencies...)
			}
			if want.after != nil {
				want.after(t, r)
			}
		})
	}
	for name := range unmet {
		t.Errorf("there is no example %s", name)
	}
}

// finishWithASecret has an HTTP server exit at its first start for want of a secret, which then finishes that deployment.
func finishWithASecret(t *testing.T, r repository) {
	code := readText(t, "../examples/python-http/server.py")
	r.commit(t, "main", files{"server.py": "import os\nKEY = os.environ['WEATHER_KEY']\n" + code})
	shared.deployFails(t, []string{r.source}, "starting", "Next: slipway secret set "+r.name+" WEATHER_KEY")

	lacks(t, shared.run(t, "secret", "set", r.name, "WEATHER_KEY=sunny"), "installing", "building")
	s := shared.connect(t, r.name)
	equal(t, s.call("env", "name", "WEATHER_KEY"), "sunny")
	shared.run(t, "restart", r.name)
	s.greets()
	r.commit(t, "main", files{"server.py": code})
}

// checkGoReleases looks at what the first release holds, and at what the next reuses.
func checkGoReleases(t *testing.T, r repository) {
	app := func() string {
		shared.connect(t, r.name).greets()
		var servers []string
		eventually(t, "one server runs", func() bool {
			servers = slices.DeleteFunc(processesWith("environ", "MARKER="+r.name), func(file string) bool {
				program, _ := os.Readlink(filepath.Join(filepath.Dir(file), "exe"))
				return filepath.Base(program) != "server"
			})
			return len(servers) == 1
		})
		return filepath.Join(filepath.Dir(servers[0]), "root", "app")
	}
	hasFiles(t, app(), "greeting.txt", ".slipway/bin/server", "!cmd/go-plain/main.go", "!.slipway/cache")

	// There is no go.sum, as when a commit forgets it.
	r.commit(t, "main", files{
		"cmd/go-plain/more.go": "package main\n\nimport _ \"golang.org/x/mod/semver\"",
		"go.mod":               "\ufeffmodule example.com/go-plain\r\n\r\ngo 1.21\r\n\r\nrequire golang.org/x/mod v0.20.0\r\n",
	})
	shared.deploy(t, r.source)
	contains(t, shared.run(t, "logs", r.name, "--build"), "reusing the packages that release 1 compiled")
	contains(t, readText(t, app()+"/.slipway/bin/server"), "golang.org/x/mod\tv0.20.0")
}

// layersOf returns the whole of both layers of the running server that has a variable. The server itself sees
// one laid over the other, so each is read where the platform has mounted it.
func layersOf(t *testing.T, variable string) (application, dependencies string) {
	t.Helper()
	for _, server := range processesWith("environ", variable) {
		for _, m := range mountsOf(server) {
			if m.point == "/app" {
				application = volumeOn(m.device)
			} else if strings.HasPrefix(m.point, "/app/") {
				dependencies = volumeOn(m.device)
			}
		}
	}
	if application == "" || dependencies == "" || application == dependencies {
		t.Fatalf("want two layers, got %q and %q", application, dependencies)
	}
	return application, dependencies
}

func volumeOn(device string) string {
	for _, holder := range processesWith("mountinfo", " "+device+" ") {
		for _, m := range mountsOf(holder) {
			if m.device == device && strings.Contains(m.point, "/deployments/") {
				return filepath.Join(filepath.Dir(holder), "root", m.point)
			}
		}
	}
	return ""
}

type mount struct{ device, point string }

// mountsOf takes any file of a process in /proc.
func mountsOf(file string) (mounts []mount) {
	text, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "mountinfo"))
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		mounts = append(mounts, mount{fields[2], strings.ReplaceAll(fields[4], `\040`, " ")})
	}
	return mounts
}

func hasFiles(t *testing.T, dir string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		glob, absent := strings.CutPrefix(pattern, "!")
		if found, _ := fs.Glob(os.DirFS(dir), glob); (len(found) == 0) != absent {
			t.Errorf("%s: found %q", pattern, found)
		}
	}
}
