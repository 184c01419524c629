package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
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

func TestWhatRunsANodeEntry(t *testing.T) {
	const bun = "bun --no-install --no-env-file "
	all := files{"a.js": "", "a.ts": ""}
	for manifest, want := range map[string]string{
		`{"scripts": {"start": "bun run --hot a.js"}}`:                                                   bun + "/app/a.js",
		`{"main": "a.js", "engines": {"bun": "1"}}`:                                                      bun + "/app/a.js",
		`{"main": "a.js", "engines": {"bun": "1", "node": "20"}}`:                                        "{runtime} /app/a.js",
		`{"scripts": {"start": "ts-node --esm a.ts"}}`:                                                   bun + "/app/a.ts",
		`{"scripts": {"start": "tsx a.ts", "build": "tsc --noEmit"}}`:                                    bun + "/app/a.ts",
		`{"scripts": {"start": "node --loader ts-node/esm a.ts"}, "devDependencies": {"ts-node": "10"}}`: "{runtime} --loader ts-node/esm /app/a.ts",
		`{"scripts": {"start": "npm run x && cross-env A=1 node --env-file .env a.js"}}`:                 "{runtime} /app/a.js",
		`{"bin": ".\\a.js"}`: "{runtime} /app/a.js",
	} {
		equal(t, start(t, all.with(files{"package.json": manifest})), want)
	}
	for head, want := range map[string]string{
		"#!/usr/bin/env bun\r\n": bun, "#!/usr/bin/env node\n// @bun\n": bun, "\ufeff#!/usr/bin/env node\r\n": "{runtime} ",
		"require('bun-like')": "{runtime} ", "#!/bin/sh\nnode x": "", "\x7fELF\x00": "",
	} {
		tree := files{"package.json": "{}", "slipway.toml": `start = "bin/run -v"`, "bin/run": head}
		equal(t, strings.Join(node.Launch(tree.fs(), detect(t, tree, plan.Options{}).Entries[0]).Args, " "), want+"/app/bin/run -v")
	}
}

func TestTheServerAmongSeveralFolders(t *testing.T) {
	named := `{"name": "two", "dependencies": {"@modelcontextprotocol/sdk": "1"}}`
	two := files{"package.json": `{"workspaces": ["*"], "main": "index.js"}`, "a/package.json": sdkPackage, "a/index.js": "", "b/package.json": named, "b/index.js": ""}
	for _, tree := range []files{
		two.with(files{"server.json": `{"repository": {"subfolder": "./b/"}}`}),
		two.with(files{"server.json": `{"repository": {"subfolder": "../a"}, "packages": [{"identifier": "two"}]}`}),
		two.with(files{"server.json": "[", "b/server.json": `{"packages": [{}]}`}),
		{"package.json": `{"devDependencies": {"prettier": "3"}}`, "examples/a/package.json": sdkPackage, "b/package.json": named, "b/index.js": ""},
	} {
		equal(t, detect(t, tree, plan.Options{}).Dir, "b")
	}
}

func TestServerJSONGivesTheArgumentsThatNeedNoAnswer(t *testing.T) {
	server := files{"package.json": "{}", "index.js": "", "server.json": `{"packages": [
		{"registryType": "oci", "packageArguments": [{"value": "container"}]},
		{"registryType": "npm", "transport": {"type": "sse"}, "packageArguments": [{"value": "sse"}]},
		{"registryType": "npm", "transport": {"type": "stdio"}, "packageArguments": [
			{"type": "positional", "value": "serve"}, {"type": "named", "name": "--mode", "default": "stdio", "isRequired": true},
			{"type": "named", "name": "--port", "default": "1"}, {"type": "named", "name": "--key", "value": "{key}"}]}]}`}
	equal(t, detect(t, server, plan.Options{}).Args, []string{"serve", "--mode", "stdio"})
	equal(t, detect(t, server.with(files{"slipway.toml": `args = ["mine"]`}), plan.Options{}).Args, []string{"mine"})
	equal(t, start(t, server.with(files{"package.json": `{"scripts": {"mcp": "node index.js serve --mode stdio"}}`})), "{runtime} /app/index.js")
}

func TestYarn1FetchesPublicPackagesFromTheHostsRegistry(t *testing.T) {
	const lock = "  resolved \"%sms/-/ms-1.tgz#1\"\r\n  resolved \"https://example.com/a.tgz\"\n"
	got := node.ForYarn1(fmt.Appendf(nil, lock, "https://registry.yarnpkg.test/"), "http://mirror.test/$npm")
	equal(t, string(got), fmt.Sprintf(lock, "http://mirror.test/$npm/"))
}
