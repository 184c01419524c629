// Package builder turns a source snapshot and its plan into a release: it installs and builds in the sandbox, and
// publishes the result as layers. Any number of builders may share the queue.
package builder

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

// Config configures a Builder. A zero limit takes its default.
type Config struct {
	job.Platform
	Host      *sandbox.Host
	Toolchain *toolchain.Toolchain
	Key       *access.RegistriesKey
	// Dir is where workspaces are mounted. No other builder may use it.
	Dir string

	Workers        int           // builds at once; 2
	InstallTimeout time.Duration // 120 s
	BuildTimeout   time.Duration // 120 s
	CPU            time.Duration // processor time of one step; 60 s for each core
	Workspace      int64         // source, dependencies, caches and output; 2 GiB
	Memory         int64         // beside the workspace; 2 GiB
	Processes      int           // and threads, of one step; 1,000
	Quota          int64         // of a release, and of a workspace kept after a failure; 300 MiB
}

// Builder does the build job of deployments.
type Builder struct {
	cfg Config
	// places holds the mount points that are free. They are reused, so nothing that a killed builder left stays for long.
	places    chan string
	releasing sync.WaitGroup
	busy      sync.Map // of each open *workspace
	spare     atomic.Pointer[spare]
}

// WithDefaults fills in the limits that are zero.
func (cfg Config) WithDefaults() Config {
	cfg.Workers = cmp.Or(cfg.Workers, 2)
	cfg.InstallTimeout = cmp.Or(cfg.InstallTimeout, 120*time.Second)
	cfg.BuildTimeout = cmp.Or(cfg.BuildTimeout, 120*time.Second)
	cfg.CPU = cmp.Or(cfg.CPU, time.Duration(runtime.NumCPU())*time.Minute)
	cfg.Workspace = cmp.Or(cfg.Workspace, 2<<30)
	cfg.Memory = cmp.Or(cfg.Memory, 2<<30)
	cfg.Processes = cmp.Or(cfg.Processes, 1000)
	cfg.Quota = cmp.Or(cfg.Quota, 300<<20)
	return cfg
}

// New returns a Builder, which does nothing until it runs.
func New(cfg Config) *Builder {
	cfg = cfg.WithDefaults()
	b := &Builder{cfg: cfg, places: make(chan string, cfg.Workers+1)} // one for the spare
	for i := range cap(b.places) {
		b.places <- filepath.Join(cfg.Dir, "workspace-"+strconv.Itoa(i))
	}
	return b
}

// Run builds until ctx ends, and returns once every workspace is released.
func (b *Builder) Run(ctx context.Context) error {
	defer b.releasing.Wait()
	b.startMetrics()
	b.releasing.Go(func() { b.cfg.Toolchain.Warm(ctx) })
	return b.cfg.Work(ctx, deployment.Build, b.cfg.Workers, func(jobCtx context.Context, j *job.Job) error { return b.handle(ctx, jobCtx, j) })
}

func (b *Builder) handle(running, ctx context.Context, j *job.Job) error {
	w, err := b.workspaceFor(j.Base)
	if err != nil {
		return err
	}
	attempt := &build{cfg: b.cfg, job: j, workspace: w}
	err = attempt.run(ctx)
	attempt.network.close()
	built := j.Deployment
	// The deployment need wait neither for what only the next one uses, nor for the workspace to be freed.
	b.releasing.Go(func() {
		attempt.storePruned(running, built)
		if attempt.leavesSpare(built) && w.setAside(attempt.installed.split) == nil && b.keepSpare(running, w, built.Release) {
			return
		}
		b.release(w)
	})
	return err
}

func (b *Builder) workspaceFor(live *deployment.Pointer) (*workspace, error) {
	if w := b.takeSpare(live); w != nil {
		return w, nil
	}
	place := <-b.places
	w, err := openWorkspace(b.cfg.Host, place, b.cfg.Workspace)
	if err != nil {
		b.places <- place
		return nil, err
	}
	b.busy.Store(w, nil)
	return w, nil
}

func (b *Builder) release(w *workspace) {
	b.busy.Delete(w)
	if err := w.Close(); err != nil {
		b.cfg.Log.Error("a workspace was not released", "path", w.Path, "error", err)
	}
	b.places <- w.Path
}
