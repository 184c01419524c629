package plan_test

import (
	"testing"

	"github.com/slipway-mcp/slipway/pkg/plan"
)

func TestNodeEntryOrder(t *testing.T) {
	all := files{"a.js": "", "b.js": "", "lib/index.js": "", "dist/index.js": "", "index.js": "", "src/a.ts": ""}
	for manifest, want := range map[string]string{
		`{"bin": "./a.js", "main": "b.js"}`:                                       "/app/a.js",
		`{"bin": {"any": "a.js"}, "main": "b.js"}`:                                "/app/a.js",
		`{"name": "@s/x", "bin": {"mcp": "b.js", "x": "a.js"}}`:                   "/app/a.js",
		`{"bin": {"cli": "b.js", "x-mcp": "a.js"}}`:                               "/app/a.js",
		`{"bin": {"one": "b.js", "two": "b.js"}, "main": "a.js"}`:                 "/app/a.js",
		`{"bin": "missing.js", "main": "a"}`:                                      "/app/a.js",
		`{"main": "lib"}`:                                                         "/app/lib/index.js",
		`{"main": "b.js", "scripts": {"start": "node a.js --http"}}`:              "/app/a.js",
		`{"scripts": {"start": "node b.js", "start:stdio": "node a.js stdio"}}`:   "/app/a.js stdio",
		`{"scripts": {"start": "node --env-file=.env a.js"}}`:                     "/app/a.js",
		`{"scripts": {"start": "tsx src/a.ts"}, "devDependencies": {"tsx": "4"}}`: "--import tsx /app/src/a.ts",
		`{}`: "/app/dist/index.js",
	} {
		equal(t, start(t, all.with(files{"package.json": manifest})), "{runtime} "+want)
	}
}

func TestNodeScriptsRunOnceAndWithoutNpm(t *testing.T) {
	for scripts, want := range map[string][]string{
		`"build": "tsc", "test": "curl x"`:                                        {".: tsc"},
		`"build": "tsc", "prepare": "npm run build"`:                              {".: tsc"},
		`"build": "tsc", "prepare": "husky"`:                                      {".: tsc"},
		`"postbuild": "c", "build": "b", "prebuild": "a", "postinstall": "p"`:     {".: p", ".: a", ".: b", ".: c"},
		`"build": "npm run clean && tsc", "clean": "rm -r x; :", "preclean": "a"`: {".: ( ( a ) && ( rm -r x; : ) ) && tsc"},
		`"build": "cd web && npm run x", "x": "a"`:                                {".: cd web && npm run x"},
		`"build": "A=1 npm run x", "x": "a"`:                                      {".: A=1 npm run x"},
	} {
		equal(t, commands(detect(t, files{"package.json": `{"scripts": {` + scripts + `}}`}, plan.Options{}).Build), want)
	}
}

func TestAWorkspaceMemberInstallsAtTheRootAndBuildsItsSiblingsFirst(t *testing.T) {
	p := detect(t, files{
		"package.json":         `{"workspaces": ["p/*"], "scripts": {"build": "all"}}`,
		"package-lock.json":    "{}",
		"p/a/package.json":     `{"name": "a", "dependencies": {"lib": "*"}, "scripts": {"build": "server"}}`,
		"p/lib/package.json":   `{"name": "lib", "scripts": {"build": "library"}}`,
		"p/other/package.json": `{"name": "other", "scripts": {"build": "curl x"}}`,
	}, plan.Options{Dir: "p/a"})
	equal(t, []string{p.Install[0].Dir, p.Install[0].Lockfile}, []string{".", "package-lock.json"})
	equal(t, commands(p.Build), []string{"p/lib: library", "p/a: server"})
	equal(t, p.Build[1].Path, []string{"p/a/node_modules/.bin", "p/node_modules/.bin", "node_modules/.bin"})
}

func TestNodeVersionConstraints(t *testing.T) {
	server := files{"package.json": `{"engines": {"node": ">=18"}}`, "index.js": ""}
	for text, want := range map[string]string{"v22.1.0\r\n": "22", "lts/iron": "lts/iron", "whatever": ""} {
		p := detect(t, server.with(files{".nvmrc": text}), plan.Options{})
		equal(t, append(p.Versions, p.Prefer), []string{">=18", want})
	}
}

func TestAnInstallThatTheRepositoryCanRedirectIsNotTrusted(t *testing.T) {
	server := files{"package.json": sdkPackage, "package-lock.json": "{}", "index.js": ""}
	for name, c := range map[string]struct {
		more     files
		bun, npm bool
	}{
		"plain":           {nil, true, true},
		"harmless .npmrc": {files{".npmrc": "# note\r\nsave-exact=true\r\n"}, true, true},
		"registry":        {files{".npmrc": "@a:registry=https://example.com"}, false, false},
		"variable":        {files{".npmrc": "loglevel=${TOKEN}"}, false, false},
		"bunfig":          {files{"bunfig.toml": ""}, false, false},
		"git dependency":  {files{"package-lock.json": `{"resolved": "git+ssh://example.com/a"}`}, true, false},
	} {
		step := detect(t, server.with(c.more), plan.Options{}).Install[0]
		if step.Trusted != c.bun || step.Fallbacks[0].Trusted != c.npm {
			t.Errorf("%s: bun is trusted: %v, npm: %v", name, step.Trusted, step.Fallbacks[0].Trusted)
		}
	}
}
