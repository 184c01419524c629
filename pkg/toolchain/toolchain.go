// Package toolchain finds the programs that builds and servers run on: the
// host's Node, Python and Go, the pinned bun, pnpm, Yarn and uv, and the registries that the
// host's npm and pip are set to use.
package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Config says where fetched tools are kept.
type Config struct {
	Dir string // DefaultDir when empty; several processes may share it
	Log *slog.Logger
	// NodeMirror is where a Node that the host lacks is fetched from. With none, it is not.
	NodeMirror string
	// Size is what Dir may hold before nothing more is fetched; DefaultSize when zero.
	Size int64
}

// Program is an executable on the host.
type Program struct {
	Name, Version, Path string
	// Dirs lists what a sandbox must mount, read-only and at the same path, to
	// run the program. It leaves out /usr, which every sandbox has.
	Dirs []string
}

// Toolchain finds and fetches programs. It is safe for concurrent use.
type Toolchain struct {
	dir          string
	size         int64
	log          *slog.Logger
	python, node *finder
	golang       *finder
	pins         map[string]*pin

	nodeMirror     string
	installingNode turn

	npm asked[npmSettings]
	pip asked[pipSettings]
}

// DefaultDir is the folder in the user's cache that holds fetched tools.
func DefaultDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		// Not the temporary folder: another user could plant programs there.
		return ""
	}
	return filepath.Join(cache, "slipway", "tools")
}

// New returns a Toolchain. It looks at nothing until it is asked.
func New(c Config) *Toolchain {
	dir := cmp.Or(c.Dir, DefaultDir())
	log := cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if abs, err := filepath.Abs(dir); err == nil && dir != "" {
		dir = abs
	}
	t := &Toolchain{
		dir:            dir,
		size:           cmp.Or(c.Size, DefaultSize),
		log:            log,
		pins:           pins(),
		nodeMirror:     strings.TrimRight(c.NodeMirror, "/"),
		installingNode: newTurn(),
		npm:            asked[npmSettings]{asking: newTurn()},
		pip:            asked[pipSettings]{asking: newTurn()},
	}
	t.python = &finder{name: "python", files: pythonFiles(), folders: t.pythonFolders, probe: pythonProbe, log: log}
	t.node = &finder{name: "node", files: []string{"node"}, folders: t.allNodeFolders, probe: nodeProbe, log: log}
	t.golang = &finder{name: "go", files: []string{"go"}, folders: t.goFolders, probe: goProbe, log: log}
	return t
}

// Select picks the runtime ("node", "python" or "go") for a build that must meet
// every constraint, and says why. It logs the choice to log, if not nil.
func (t *Toolchain) Select(ctx context.Context, name string, constraints []string, log *slog.Logger) (p Program, reason string, err error) {
	log = cmp.Or(log, t.log)
	switch name {
	case "python":
		return t.selectPython(ctx, constraints, log)
	case "go":
		return t.selectGo(ctx, constraints, log)
	case "node":
		return t.selectNode(ctx, constraints, log)
	}
	return Program{}, "", unknownRuntime(name)
}

// Runtime returns the runtime that a release was built with: that version, or
// else the newest of its line, which loads the same native modules. A Go release
// needs none, so its Program has no Path.
func (t *Toolchain) Runtime(ctx context.Context, name, version string) (Program, error) {
	var f *finder
	switch name {
	case "python":
		f = t.python
	case "go":
		return Program{Name: name, Version: version}, nil
	case "node":
		f = t.node
	case "bun":
		return t.Tool(ctx, name)
	default:
		return Program{}, unknownRuntime(name)
	}
	all, err := f.find(ctx)
	if err != nil {
		return Program{}, err
	}
	if p, ok := closest(all, name, version); ok {
		return p, nil
	}
	if name == "node" && t.nodeMirror != "" {
		p, err := t.nodeOfRelease(ctx, version)
		if err == nil {
			return p, nil
		}
		t.log.Warn("node was not fetched", "version", version, "error", err)
	}
	return Program{}, fmt.Errorf("this release needs %s %s, and the host has %s; install it, or redeploy to build on what is there",
		name, line(name, version), describe(all))
}

// Tool returns "bun", "pnpm", "yarn@1", "yarn@4" or "uv" at its pinned version, fetching it on first need,
// or the host's "npm".
func (t *Toolchain) Tool(ctx context.Context, name string) (Program, error) {
	if name == "npm" {
		return findNPM()
	}
	p, ok := t.pins[name]
	if !ok {
		return Program{}, fmt.Errorf("unknown tool %q: use bun, pnpm, uv or npm", name)
	}
	return t.pinned(ctx, name, p)
}

// Warm discovers the runtimes and registries and logs them, so that no deploy
// waits for that. What fails here is tried again, and reported, on first need.
func (t *Toolchain) Warm(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = t.python.find(ctx) })
	wg.Go(func() { _, _ = t.node.find(ctx) })
	if r, err := t.Registries(ctx); err == nil {
		t.log.Info("found registries", "urls", r.URLs(), "ca_files", r.Files())
	} else if ctx.Err() == nil {
		t.log.Warn("the host's registry settings are unreadable", "error", err)
	}
	wg.Wait()
}

func unknownRuntime(name string) error {
	return fmt.Errorf("unknown runtime %q: use node, python or go", name)
}

// turn is a mutex whose waiters leave when their context ends.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }
