package builder_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/builder"
)

const (
	token = "registry-token-for-tests"
	// snoop saves what a script can learn of its surroundings.
	snoop = `const fs = require("fs"); fs.writeFileSync("seen", Object.entries(process.env).map(e => e.join("=")).sort().join("\n") + "\n\n" + fs.readFileSync("/build/.npmrc"))`
)

// registry serves the package "dep" to those who have the token. The package's install script snoops.
type registry struct {
	*httptest.Server
	tarball []byte
}

func startRegistry(t *testing.T) *registry {
	t.Helper()
	var packed bytes.Buffer
	zw := gzip.NewWriter(&packed)
	tw := tar.NewWriter(zw)
	must(t, tw.AddFS(os.DirFS(source(t, map[string]string{
		"package/package.json": `{"name": "dep", "version": "1.0.0", "scripts": {"postinstall": "node snoop.js"}}`,
		"package/snoop.js":     snoop,
	}))))
	must(t, tw.Close())
	must(t, zw.Close())
	reg := &registry{tarball: packed.Bytes()}
	reg.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, ".tgz"):
			_, _ = w.Write(reg.tarball)
		default:
			fmt.Fprintf(w, `{"name": "dep", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "dep", "version": "1.0.0",
				"hasInstallScript": true, "scripts": {"postinstall": "node snoop.js"},
				"dist": {"tarball": "http://%s/dep/-/dep-1.0.0.tgz", "integrity": %q}}}}`, r.Host, reg.integrity())
		}
	}))
	t.Cleanup(reg.Close)
	return reg
}

func (reg *registry) integrity() string {
	sum := sha512.Sum512(reg.tarball)
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

// startWithRegistry runs a builder on a host whose npm is set to use a private registry.
func startWithRegistry(t *testing.T) (rig, *registry) {
	t.Helper()
	_, err := tools.Tool(t.Context(), "bun") // from the real one
	must(t, err)
	_, err = tools.Tool(t.Context(), "pnpm")
	must(t, err)
	reg := startRegistry(t)
	npmrc := fmt.Sprintf("%s/:_authToken=%s\n", strings.TrimPrefix(reg.URL, "http:"), token)
	t.Setenv("npm_config_userconfig", filepath.Join(source(t, map[string]string{"npmrc": npmrc}), "npmrc"))
	t.Setenv("npm_config_registry", reg.URL+"/")
	return start(t, builder.Config{Toolchain: toolchain.New(toolchain.Config{Log: slog.New(slog.DiscardHandler)})}), reg
}

func TestPrivateRegistry(t *testing.T) {
	r, reg := startWithRegistry(t)
	server := func(more ...string) string {
		files := map[string]string{"package.json": `{"dependencies": {"dep": "1.0.0"}}`, "index.js": ""}
		for pair := range slices.Chunk(more, 2) {
			files[pair[0]] = pair[1]
		}
		return source(t, files)
	}

	t.Run("the installer gets the token and no script does", func(t *testing.T) {
		t.Parallel()
		r := rig{t, r.Config}
		d := r.build(server("snoop.js", snoop, "slipway.toml", `build = "node snoop.js"`))
		layers := r.layers(d)
		seen := read(t, layers[0], "seen") + read(t, layers[1], "node_modules/dep/seen") + r.log(d)
		wantText(t, seen, reg.URL)
		if strings.Contains(seen, token) {
			t.Errorf("the token is in:\n%s", seen)
		}
	})
	t.Run("what a dependency's install script made is never reused", func(t *testing.T) {
		t.Parallel()
		r := rig{t, r.Config}
		files := tree{"package.json": `{"dependencies": {"dep": "1.0.0"}}`, "index.js": ""}
		live := r.push(deployment.Deployment{}, "", files)
		r.wantInstall(live, r.push(live, "", files.with("schema", "new")), "the install script of dep may read any file")
	})
	t.Run("the repository's own scripts run once", func(t *testing.T) {
		t.Parallel()
		r := rig{t, r.Config}
		d := r.build(server("package.json", `{"dependencies": {"dep": "1.0.0"},
			"scripts": {"postinstall": "echo install >> ran", "prepare": "npm run build", "build": "echo build >> ran"}}`))
		if ran := read(t, r.layers(d)[0], "ran"); ran != "install\nbuild\n" {
			t.Errorf("ran %q", ran)
		}
	})
	for file, text := range map[string]string{".npmrc": "registry=" + reg.URL, "slipway.toml": `installer = "pnpm"`} {
		t.Run("an installer that "+file+" configures is served without seeing the token", func(t *testing.T) {
			t.Parallel()
			r := rig{t, r.Config}
			d := r.build(server(file, text))
			if seen := read(t, r.layers(d)[1], "node_modules/dep/seen") + r.log(d); strings.Contains(seen, token) {
				t.Errorf("the token is in:\n%s", seen)
			}
		})
	}
	t.Run("npm takes over when bun cannot be shown to follow the lockfile", func(t *testing.T) {
		t.Parallel()
		r := rig{t, r.Config}
		lock := fmt.Sprintf(`{"lockfileVersion": 1, "dependencies": {"dep": {"version": "1.0.0", "integrity": %q}}}`, reg.integrity())
		d := r.build(server("package-lock.json", lock))
		wantFiles(t, r.layers(d)[1], "node_modules/dep/seen")
		wantText(t, r.log(d), "$ npm ci")
	})
	t.Run("what a build changes among the dependencies is released", func(t *testing.T) {
		t.Parallel()
		r := rig{t, r.Config}
		d := r.build(server("slipway.toml", `build = "sleep 0.3; echo patched > node_modules/dep/snoop.js; mkdir node_modules/.cache"`))
		dependencies := r.layers(d)[1]
		wantText(t, read(t, dependencies, "node_modules/dep/snoop.js"), "patched")
		wantFiles(t, dependencies, "!node_modules/.cache")
		if blobs, _ := r.Store.Blobs.List(t.Context(), d.Server); len(blobs) != 2 {
			t.Errorf("want two layers, got %q", blobs)
		}
	})
	t.Run("only the install has network", func(t *testing.T) {
		t.Parallel()
		r := rig{t, r.Config}
		probe := fmt.Sprintf(`fetch(%q).then(() => "online", () => "offline").then(s => require("fs").writeFileSync(process.argv[2], s))`, reg.URL)
		app := r.layers(r.build(server("probe.js", probe, "slipway.toml", "install = 'node probe.js install'\nbuild = 'node probe.js build'")))[0]
		if got := read(t, app, "install") + " " + read(t, app, "build"); got != "online offline" {
			t.Errorf("install and build were %s", got)
		}
	})
}

func TestALockfileCannotSendTheTokenToAnotherHost(t *testing.T) {
	var asked, leaked atomic.Bool
	var reg *registry
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		_, _ = w.Write(reg.tarball)
	}))
	defer other.Close()
	url := strings.Replace(other.URL, "127.0.0.1", "localhost", 1)
	t.Setenv("npm_config_@other:registry", url+"/") // which lets an install reach it
	r, reg := startWithRegistry(t)
	for name, lock := range map[string]string{
		"package-lock.json": `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"dep": "1.0.0"}},
			"node_modules/dep": {"version": "1.0.0", "resolved": %q, "integrity": %q}}}`,
		"bun.lock": `{"lockfileVersion": 1, "workspaces": {"": {"dependencies": {"dep": "1.0.0"}}}, "packages": {"dep": ["dep@1.0.0", %q, {}, %q]}}`,
	} {
		d := r.build(source(t, map[string]string{
			"package.json": `{"dependencies": {"dep": "1.0.0"}}`, "index.js": "", name: fmt.Sprintf(lock, url+"/dep/-/dep-1.0.0.tgz", reg.integrity()),
		}))
		if asked, leaked := asked.Swap(false), leaked.Swap(false); !asked || leaked {
			t.Errorf("%s: the other host was asked: %v, with the token: %v\n%s", name, asked, leaked, r.log(d))
		}
	}
}

func TestABuildSeesOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("HOST_SECRET", "x")
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{"package.json": `{"scripts": {"build": "node snoop.js"}}`, "snoop.js": snoop, "index.js": ""}))
	env, _, _ := strings.Cut(read(t, r.layers(d)[0], "seen"), "\n\n")
	wantText(t, env, "CI=true\n", "HOME=/build\n", "NODE_ENV=production\n", "PWD=/app\n")
	for line := range strings.Lines(env) {
		name, _, _ := strings.Cut(line, "=")
		if !strings.HasPrefix(name, "npm_") && !slices.Contains([]string{"CI", "HOME", "NODE_ENV", "PATH", "PWD", "SHLVL", "_"}, name) {
			t.Errorf("the build saw %s", line)
		}
	}
}

func TestAWorkspaceMemberRunsWithItsSiblingAndFilesAboveIt(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	dir := source(t, map[string]string{
		"package.json":         `{"name": "all", "workspaces": ["p/*"]}`,
		"shared.js":            `import "lib";` + "\n" + read(t, example("node-plain"), "index.js"),
		"p/lib/package.json":   `{"name": "lib", "version": "1.0.0", "main": "out.js", "scripts": {"build": "touch out.js"}}`,
		"p/other/package.json": `{"name": "other", "version": "1.0.0"}`,
		"p/server/package.json": `{"name": "server", "type": "module", "scripts": {"build": "cp ../../shared.js index.js"},
			"dependencies": {"lib": "*", "@modelcontextprotocol/sdk": "^1.32.3", "zod": "^4"}}`,
	})
	d := storetest.Do(t, r.Platform, r.fetched(dir, plan.Options{Dir: "p/server"}))
	layers := r.layers(d)
	wantFiles(t, layers[1], "node_modules/li[b]", "!node_modules/othe[r]", "!p/lib/out.js")
	r.wantGreeting(d, layers)
}
