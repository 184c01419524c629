package builder_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/builder"
)

const marks = `"scripts": {"postinstall": "touch ran"}`

// catalogue is the rest of each package's manifest, by name and version. The last version of a name is its latest.
var catalogue = [][3]string{
	{"leaf", "1.0.0", ""},
	{"leaf", "1.1.0", ""},
	{"leaf", "2.0.0", ""},
	{"host", "1.0.0", ""},
	{"host", "2.0.0", ""},
	{"branch", "1.0.0", `"dependencies": {"leaf": "^1"}`},
	{"plugin", "1.0.0", `"peerDependencies": {"host": "^1", "absent": "*"}, "peerDependenciesMeta": {"absent": {"optional": true}}`},
	{"engine", "1.0.0", `"peerDependencies": {"leaf": "^2"}, "peerDependenciesMeta": {"leaf": {"optional": true}}`},
	{"engine", "2.0.0", ""},
	{"runner", "1.0.0", `"dependencies": {"engine": "1"}`},
	{"absent", "1.0.0", ""},
	{"foreign", "1.0.0", `"os": ["aix"]`},
	{"scripted", "1.0.0", marks},
	{"failing", "1.0.0", `"scripts": {"install": "exit 1"}`},
}

// describeTree prints what each package finds for each of its dependencies, and whether that one's install script ran.
const describeTree = `const fs = require("fs"), path = require("path");
const find = (from, name) => fs.existsSync(path.join(from, "node_modules", name)) ? fs.realpathSync(path.join(from, "node_modules", name))
	: from === process.cwd() ? null : find(path.dirname(from), name);
(function visit(dir, indent) {
	const m = require(path.join(dir, "package.json"));
	for (const name of Object.keys({...m.dependencies, ...m.optionalDependencies, ...m.peerDependencies}).sort()) {
		const at = find(dir, name), found = at && require(path.join(at, "package.json"));
		console.log(indent + name, at ? found.name + "@" + found.version + (fs.existsSync(path.join(at, "ran")) ? " ran" : "") : "none");
		if (at) visit(at, indent + "  ");
	}
})(process.cwd(), "")`

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

// startWithCatalogue runs a builder whose registry has the catalogue, and a Git repository at /git/.git.
func startWithCatalogue(t *testing.T) (rig, string) {
	t.Helper()
	for _, name := range []string{"bun", "pnpm", "yarn@1", "yarn@4"} {
		_, err := tools.Tool(t.Context(), name) // from the real one
		must(t, err)
	}
	served := t.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.URL.Path
		if _, tarball, ok := strings.Cut(name, "/-/"); ok {
			name = tarball
		}
		http.ServeFileFS(w, r, os.DirFS(served), name)
	}))
	t.Cleanup(server.Close)
	versions := map[string]map[string]any{}
	for _, p := range catalogue {
		text := fmt.Sprintf(`{%s"name": %q, "version": %q}`, strings.TrimPrefix(p[2]+", ", ", "), p[0], p[1])
		var packed bytes.Buffer
		zw := gzip.NewWriter(&packed)
		tw := tar.NewWriter(zw)
		must(t, tw.AddFS(os.DirFS(source(t, map[string]string{"package/package.json": text}))))
		must(t, tw.Close())
		must(t, zw.Close())
		file, sum := p[0]+"-"+p[1]+".tgz", sha512.Sum512(packed.Bytes())
		var manifest map[string]any
		must(t, json.Unmarshal([]byte(text), &manifest))
		manifest["dist"] = map[string]string{"tarball": server.URL + "/" + p[0] + "/-/" + file, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
		if versions[p[0]] == nil {
			versions[p[0]] = map[string]any{}
		}
		versions[p[0]][p[1]] = manifest
		listing, err := json.Marshal(map[string]any{"name": p[0], "dist-tags": map[string]string{"latest": p[1]}, "versions": versions[p[0]]})
		must(t, err)
		must(t, os.WriteFile(filepath.Join(served, file), packed.Bytes(), 0o644))
		must(t, os.WriteFile(filepath.Join(served, p[0]), listing, 0o644))
	}
	must(t, os.CopyFS(filepath.Join(served, "git"), os.DirFS(source(t, map[string]string{
		"package.json": `{"name": "cloned", "version": "3.0.0", "dependencies": {"leaf": "2"}, ` + marks + `}`,
	}))))
	run(t, filepath.Join(served, "git"), "sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm t && git update-server-info")
	for name, value := range map[string]string{"registry": server.URL + "/", "cache": t.TempDir(), "audit": "false", "update_notifier": "false"} {
		t.Setenv("npm_config_"+name, value)
	}
	return start(t, builder.Config{Toolchain: toolchain.New(toolchain.Config{Log: slog.New(slog.DiscardHandler)})}), server.URL
}

// wantTree builds a server, and checks which installer had the last word and what tree it made.
func (r rig) wantTree(files tree, installer, want string) {
	r.Helper()
	d := r.build(source(r.T, files.with("index.js", describeTree).with("slipway.toml", `build = "node index.js > tree"`)))
	got, log := read(r.T, r.layers(d)[0], "tree"), r.log(d)
	_, after, ran := strings.Cut(log, "$ "+installer)
	if got != want || !ran || strings.Contains(after, "another way") {
		r.Errorf("want from %s:\n%s\ngot:\n%s\n%s", installer, want, got, log)
	}
}

func TestInstallers(t *testing.T) {
	r, url := startWithCatalogue(t)
	parallel := func(name string, test func(r rig)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(rig{t, r.Config})
		})
	}

	for name, c := range map[string]struct{ manifest, locked, unlocked, has string }{
		"peers, optional and aliased packages, plain overrides and install scripts": {
			`{"dependencies": {"plugin": "1", "branch": "1", "other": "npm:host@2", "scripted": "1"},
			"optionalDependencies": {"foreign": "1", "failing": "1"}, "overrides": {"leaf": "1.0.0"}}`,
			"bun", "bun", "  leaf leaf@1.0.0\nfailing none\nforeign none\nother host@2.0.0\nplugin plugin@1.0.0\n  absent none\n  host host@1.0.0\nscripted scripted@1.0.0 ran\n",
		},
		"an optional peer of another version than the top's": {`{"dependencies": {"leaf": "1", "runner": "1", "engine": "2"}}`, "bun", "bun", "    leaf leaf@1.1.0"},
		"nested overrides": {`{"dependencies": {"branch": "1", "leaf": "2"}, "overrides": {"branch": {"leaf": "1.0.0"}}}`, "bun", "npm install", "  leaf leaf@1.0.0"},
		"git and file dependencies": {
			`{"dependencies": {"cloned": "git+` + url + `/git/.git", "local": "file:local"}}`, "npm ci", "npm install", "cloned@3.0.0 ran\n  leaf leaf@2.0.0\nlocal local@4.0.0 ran",
		},
	} {
		parallel("the tree is npm's with "+name, func(r rig) {
			files := tree{"package.json": c.manifest, "local/package.json": `{"name": "local", "version": "4.0.0", ` + marks + `}`}
			dir := source(r.T, files)
			run(r.T, dir, "npm", "install", "--package-lock-only", "--ignore-scripts")
			lock := read(r.T, dir, "package-lock.json")
			run(r.T, dir, "npm", "ci")
			want := run(r.T, dir, "node", "-e", describeTree)
			wantText(r.T, want, c.has)
			r.wantTree(files.with("package-lock.json", lock), c.locked, want)
			r.wantTree(files, c.unlocked, want)
		})
	}

	// Each lockfile lacks host, and holds leaf below its newest.
	for file, c := range map[string]struct{ installer, text string }{
		"package-lock.json": {"npm install --no-save", `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"leaf": "^1"}}, "node_modules/leaf": {"version": "1.0.0"}}}`},
		"bun.lock": {
			"bun install --ignore-scripts --linker=hoisted --no-env-file --no-save\n",
			`{"lockfileVersion": 1, "workspaces": {"": {"dependencies": {"leaf": "^1"}}}, "packages": {"leaf": ["leaf@1.0.0", "` + url + `/leaf-1.0.0.tgz", {}, ""]}}`,
		},
		"yarn.lock": {"yarn@1 install --pure-lockfile", "leaf@^1:\r\n  version \"1.0.0\"\r\n  resolved \"" + url + "/leaf-1.0.0.tgz\"\r\n"},
	} {
		parallel("an outdated "+file+" keeps the versions that fit", func(r rig) {
			r.wantTree(tree{"package.json": `{"dependencies": {"leaf": "^1", "host": "1"}}`, file: c.text}, c.installer, "host host@1.0.0\nleaf leaf@1.0.0\n")
		})
	}
	for file, c := range map[string]struct{ installer, text string }{
		"pnpm-lock.yaml": {"pnpm install --no-frozen-lockfile", "lockfileVersion: '9.0'\nimporters:\n  .: {}\n"},
		"yarn.lock":      {"yarn@4 install --no-immutable", "__metadata:\n  version: 6\n"},
	} {
		parallel("an empty "+file+" is filled", func(r rig) {
			r.wantTree(tree{"package.json": `{"dependencies": {"scripted": "1"}}`, file: c.text}, c.installer, "scripted scripted@1.0.0 ran\n")
		})
	}

	parallel("a failed install script matters only if the server needs the package", func(r rig) {
		r.wantTree(tree{"package.json": `{"dependencies": {"scripted": "1"}, "devDependencies": {"failing": "1"}}`}, "bun", "scripted scripted@1.0.0 ran\n")
		r.wantFailure(r.build(source(r.T, tree{"package.json": `{"dependencies": {"failing": "1"}}`, "index.js": ""})), deployment.Installing, "node_modules/failing")
	})
}
