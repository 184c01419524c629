package builder_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/builder"
)

// tools is shared, because asking the host's npm and pip for their settings takes a second.
var tools = toolchain.New(toolchain.Config{Log: slog.New(slog.DiscardHandler)})

func TestMain(m *testing.M) {
	if err := sandbox.Supervise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a running builder with a real NATS and a real sandbox.
type rig struct {
	*testing.T
	builder.Config
}

func start(t *testing.T, cfg builder.Config) rig {
	t.Helper()
	cfg.Platform, cfg.Dir = storetest.New(t), t.TempDir()
	if cfg.Host == nil {
		cfg.Host = openHost(t, false)
	}
	if cfg.Toolchain == nil {
		cfg.Toolchain = tools
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(cfg.Dir); len(left) > 0 {
			t.Errorf("workspaces were not released: %v", left)
		}
	})
	storetest.Run(t, builder.New(cfg).Run)
	return rig{t, cfg}
}

func openHost(t *testing.T, disabled bool) *sandbox.Host {
	t.Helper()
	host, err := sandbox.Open(sandbox.Config{Dir: t.TempDir(), Disabled: disabled, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, host.Close()) })
	return host
}

func example(name string) string { return filepath.Join("..", "..", "examples", name) }

// source writes files, by path, into a new folder.
func source(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// building is a Node server with no dependencies and this build script.
func building(t *testing.T, script string) string {
	t.Helper()
	return source(t, map[string]string{"package.json": fmt.Sprintf(`{"scripts": {"build": %q}}`, script), "index.js": ""})
}

// fetched is the deployment that the fetcher would make of a folder.
func (r rig) fetched(dir string, opts plan.Options) deployment.Deployment {
	r.Helper()
	root, err := os.OpenRoot(dir)
	must(r.T, err)
	defer root.Close()
	p, err := plan.Detect(root.FS(), opts)
	must(r.T, err)
	snapshot, err := r.Store.Blobs.Put(r.Context(), "snapshots", func(w io.Writer) error {
		_, err := archive.Pack(r.Context(), w, root, nil)
		return err
	})
	must(r.T, err)
	return deployment.Deployment{Job: deployment.Build, Plan: &p, Snapshot: snapshot}
}

func (r rig) build(dir string) deployment.Deployment {
	r.Helper()
	return storetest.Do(r.T, r.Platform, r.fetched(dir, plan.Options{CommitTime: time.Now()}))
}

func (r rig) log(d deployment.Deployment) string {
	return storetest.Log(r.T, r.Platform, bus.BuildLog(d.Server, d.ID))
}

func (r rig) unpack(blob deployment.Blob) string {
	r.Helper()
	dir := r.TempDir()
	root, err := os.OpenRoot(dir)
	must(r.T, err)
	defer root.Close()
	must(r.T, r.Store.Blobs.Get(r.Context(), blob.Name, func(from io.Reader) error {
		return archive.Unpack(r.Context(), from, root, archive.Limits{Bytes: 1 << 30, Files: 1 << 20})
	}))
	return dir
}

// layers unpacks each of a release's layers into a folder of its own.
func (r rig) layers(d deployment.Deployment) []string {
	r.Helper()
	if d.Release == nil {
		r.Fatalf("no release: %v\n%s", d.Error, r.log(d))
	}
	var dirs []string
	for _, layer := range d.Release.Layers {
		dirs = append(dirs, r.unpack(layer.Blob))
	}
	return dirs
}

func (r rig) wantFailure(d deployment.Deployment, phase deployment.State, parts ...string) {
	r.Helper()
	if d.Error == nil || d.Error.Phase != phase || d.Release != nil {
		r.Fatalf("want a failure while %s, got %+v\n%s", phase, d.Error, r.log(d))
	}
	wantText(r.T, d.Error.Error(), parts...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// wantFiles checks that each pattern matches in dir, or if it begins with "!", that it does not.
func wantFiles(t *testing.T, dir string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		glob, absent := strings.CutPrefix(pattern, "!")
		if found, _ := fs.Glob(os.DirFS(dir), glob); (len(found) == 0) != absent {
			t.Errorf("%s: found %q", pattern, found)
		}
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(text)
}

// connect starts a release from its layers, read-only, and speaks MCP to it.
func (r rig) connect(d deployment.Deployment, layers []string) *mcp.ClientSession {
	r.Helper()
	release := d.Release
	program, err := tools.Runtime(r.Context(), release.Runtime.Name, release.Runtime.Version)
	must(r.T, err)
	spec := sandbox.Spec{
		Args:   slices.Concat(release.Command, release.Args),
		Env:    append([]string{"PATH=" + filepath.Dir(program.Path), "HOME=/tmp"}, release.Env...),
		Dir:    path.Join("/app", release.Dir),
		Mounts: []sandbox.Mount{{Source: layers[0], Target: "/app"}},
	}
	spec.Stderr, err = os.Create(filepath.Join(r.TempDir(), "stderr"))
	must(r.T, err)
	defer spec.Stderr.Close()
	must(r.T, os.Chmod(layers[0], 0o755))
	for i, layer := range release.Layers {
		for _, dir := range layer.Paths {
			must(r.T, os.Remove(filepath.Join(layers[0], dir)))
			must(r.T, os.Rename(filepath.Join(layers[i], dir), filepath.Join(layers[0], dir)))
		}
	}
	for _, dir := range program.Dirs {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: dir, Target: dir})
	}
	var requests, replies *os.File
	spec.Stdin, requests, err = os.Pipe()
	must(r.T, err)
	replies, spec.Stdout, err = os.Pipe()
	must(r.T, err)
	process, err := r.Host.Start(spec)
	_, _ = spec.Stdin.Close(), spec.Stdout.Close()
	must(r.T, err)
	r.Cleanup(func() {
		process.Kill()
		<-process.Done()
		if r.Failed() {
			r.T.Log(read(r.T, "", spec.Stderr.Name()))
		}
	})
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	r.Cleanup(cancel)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, &mcp.IOTransport{Reader: replies, Writer: requests}, nil)
	must(r.T, err)
	r.Cleanup(func() { _ = session.Close() })
	return session
}

func (r rig) wantGreeting(d deployment.Deployment, layers []string) {
	r.Helper()
	result, err := r.connect(d, layers).CallTool(r.Context(), &mcp.CallToolParams{Name: "greet", Arguments: map[string]string{"name": "you"}})
	must(r.T, err)
	if got := result.Content[0].(*mcp.TextContent).Text; got != "Hello, you!" {
		r.Errorf("greet answered %q", got)
	}
}
