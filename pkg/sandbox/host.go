// Package sandbox runs untrusted programs: bubblewrap and seccomp isolate them,
// cgroups and quota volumes bound them, and none outlives slipway.
package sandbox

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"sync"
)

// Config configures a Host.
type Config struct {
	// Dir is the state folder. The host's cgroups are named after it.
	Dir string
	// Disabled runs plain processes, with no isolation and no limits (--no-sandbox).
	Disabled bool
	// Tmpfs keeps volumes on a quota tmpfs although Disabled (MCP_USE_TMPFS).
	Tmpfs bool
	// Roots, if set, is a file of the certificate authorities that programs trust, in place of the system's.
	Roots string
	Log   *slog.Logger
}

// Host starts sandboxes and makes volumes for them. It is safe for concurrent use.
type Host struct {
	isolation *isolation // nil when Disabled
	tmpfs     bool
	roots     string

	closing sync.RWMutex // held shared by starts, so that Close misses none
	closed  bool

	mu      sync.Mutex
	running map[*Process]struct{}
}

// Open proves that a sandbox works here, or refuses and names the fix.
// Unless Disabled, the process must have called Supervise.
func Open(cfg Config) (*Host, error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	h := &Host{roots: cfg.Roots, tmpfs: cfg.Tmpfs || !cfg.Disabled, running: map[*Process]struct{}{}}
	if cfg.Disabled {
		if cfg.Tmpfs && !supervised() {
			return nil, errors.New("MCP_USE_TMPFS needs Linux and a mount namespace of slipway's own; unset it, or run slipway doctor")
		}
		return h, nil
	}
	var err error
	if h.isolation, err = openIsolation(cfg); err != nil {
		return nil, err
	}
	return h, nil
}

// Isolated is false with --no-sandbox.
func (h *Host) Isolated() bool { return h.isolation != nil }

// HasCgroups reports whether limits bind a whole tree, and whether it can be frozen.
func (h *Host) HasCgroups() bool { return h.Isolated() && h.isolation.hasCgroups() }

// Start runs a program in a new sandbox.
//
// When Disabled, a mount's Target that begins an argument, Dir, an environment
// value or an element of a path list is replaced by its Source.
func (h *Host) Start(spec Spec) (*Process, error) {
	if err := spec.validate(); err != nil {
		return nil, err
	}
	h.closing.RLock()
	defer h.closing.RUnlock()
	if h.closed {
		return nil, errors.New("slipway is shutting down")
	}
	start := startPlain
	if h.Isolated() {
		start = h.isolation.start
	}
	t, err := start(h.withNetwork(spec))
	if err != nil {
		return nil, err
	}
	p := &Process{tree: t, done: make(chan struct{})}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running[p] = struct{}{}
	go func() {
		p.exit = t.wait()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.running, p)
		close(p.done)
	}()
	return p, nil
}

// Close kills what still runs and removes the host's cgroups. Volumes are their makers' to close.
func (h *Host) Close() error {
	h.closing.Lock()
	defer h.closing.Unlock()
	if h.closed {
		return nil
	}
	h.closed = true
	h.mu.Lock()
	running := maps.Clone(h.running)
	h.mu.Unlock()
	for p := range running {
		p.Kill()
	}
	for p := range running {
		<-p.Done()
	}
	if !h.Isolated() {
		return nil
	}
	return h.isolation.close()
}

// Grant lets sandboxes write to the tree at dir. It follows no link inside it.
func (h *Host) Grant(dir string) error {
	if !h.Isolated() {
		return nil
	}
	return grant(dir)
}
