package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

// build is one attempt at one deployment.
type build struct {
	cfg       Config
	job       *job.Job
	workspace *workspace

	plan        deployment.Plan
	builtFrom   string
	installed   *installation // nil until the install has ended
	unstored    []string      // the pruned packages, if the next build needs them stored
	packings    []*packing
	runtime     toolchain.Program
	tools       map[string]toolchain.Program
	registries  toolchain.Registries
	network     network
	credentials bool       // whether steps still get those of the registries
	tree        *node.Tree // nil when a step may have changed it
}

func (b *build) run(ctx context.Context) error {
	if b.job.Plan == nil {
		return &deployment.Failure{Cause: "the deployment has no plan", Next: "deploy again"}
	}
	b.plan = *b.job.Plan
	if err := b.readSource(ctx); err != nil {
		return err
	}
	if b.job.Unchanged = b.unchanged(); b.job.Unchanged {
		release := b.job.Base.Release
		release.Commit, release.Snapshot = b.job.Commit, b.job.Snapshot
		b.job.Release = &release
		b.job.Output.Printf("nothing to build: the push changed nothing that release %d was built from", release.Number)
		return nil
	}
	if err := b.prepare(ctx); err != nil {
		return err
	}
	if err := b.prepareGo(ctx); err != nil {
		return err
	}
	release, err := b.make(ctx)
	if err != nil && b.job.State == deployment.Installing && b.network.fetcherLost.Load() {
		return fmt.Errorf("no fetcher served the install's Git dependencies: they are down, or %w", bus.ErrUnavailable)
	}
	if err != nil && ctx.Err() == nil {
		b.keepWorkspace(ctx)
	}
	b.job.Release = release
	return err
}

// readSource fills the workspace.
func (b *build) readSource(ctx context.Context) (err error) {
	if err := b.unpack(ctx, b.job.Snapshot); errors.Is(err, bus.ErrUnavailable) {
		return err
	} else if err != nil {
		return &deployment.Failure{Cause: "the source snapshot could not be unpacked: " + err.Error(), Next: "deploy again"}
	}
	// What a repository commits in these places would pass for something that an installer had checked.
	stale := []string{deployment.Scratch}
	if len(b.plan.Install) > 0 {
		stale = append(stale, b.plan.Dependencies...)
	}
	if err := errors.Join(b.workspace.remove(stale...), b.workspace.recode(b.plan.Recode), b.mendScripts(), plan.Check(b.workspace.app.FS(), b.plan)); err != nil {
		return err
	}
	b.builtFrom, err = plan.Digest(b.workspace.app.FS(), b.plan)
	return err
}

// prepare finds the programs and the registries that the plan needs.
func (b *build) prepare(ctx context.Context) (err error) {
	if b.runtime, err = b.selectRuntime(ctx); err != nil {
		return err
	}
	if err := b.checkPrograms(ctx); err != nil {
		return err
	}
	if err := b.findTools(ctx, slices.Concat(b.plan.Install, b.plan.Build)); err != nil {
		return err
	}
	if npm, ok := b.cfg.Toolchain.NPMOf(b.runtime); ok {
		b.tools["npm"] = npm
	}
	var runtimes []string
	for _, step := range b.plan.Install {
		if step.Script != "" {
			runtimes = append(runtimes, "node", "python") // it may call either's installer
		} else if !step.Offline {
			runtimes = append(runtimes, b.plan.Runtime)
		}
	}
	if b.registries, err = b.cfg.Toolchain.RegistriesOf(ctx, runtimes...); err != nil {
		return err
	}
	return b.openNetwork(ctx, runtimes)
}

func (b *build) selectRuntime(ctx context.Context) (toolchain.Program, error) {
	p := b.plan
	program, reason, err := b.cfg.Toolchain.Select(ctx, p.Runtime, slices.Concat(p.Versions, []string{p.Prefer}), b.job.Log)
	if err != nil && p.Prefer != "" {
		b.job.Output.Printf("going on without the preferred version: %v", err)
		program, reason, err = b.cfg.Toolchain.Select(ctx, p.Runtime, p.Versions, b.job.Log)
	}
	if err == nil {
		b.job.Output.Printf("using %s %s: %s", program.Name, program.Version, reason)
	}
	return program, err
}

func (b *build) make(ctx context.Context) (*deployment.Release, error) {
	defer b.discardUnused(ctx)
	installing := phase{name: "install", began: time.Now(), timeout: b.cfg.InstallTimeout, online: true}
	in, err := b.install(ctx, installing)
	if err != nil {
		return nil, err
	}
	b.installed = in
	_, installing.steps = b.installSteps()
	if err := b.runPhase(ctx, installing); err != nil {
		return nil, err
	}
	b.job.Event(ctx, "installed", "output", b.job.Output.Tail())

	if err := b.job.Advance(ctx, deployment.Building); err != nil {
		return nil, err
	}
	if err := b.runPhase(ctx, phase{name: "build", steps: b.plan.Build, began: time.Now(), timeout: b.cfg.BuildTimeout}); err != nil {
		return nil, err
	}
	entry, err := plan.Resolve(b.workspace.app.FS(), b.plan)
	if err != nil {
		return nil, err
	}
	if entry, err = b.launch(ctx, entry); err != nil {
		return nil, err
	}
	b.job.Output.Printf("entry: %s (%s)", entry.File, entry.Reason)
	if err := b.dropGoSources(); err != nil {
		return nil, err
	}
	layers, err := b.publish(ctx, in)
	if err != nil {
		return nil, err
	}
	b.job.Event(ctx, "built", "entry", entry.File, "output", b.job.Output.Tail())
	return b.release(entry, layers, b.keepCompiled(b.keep(in))), nil
}

func (b *build) release(entry deployment.Entry, layers []deployment.Layer, installed deployment.Installed) *deployment.Release {
	r := &deployment.Release{
		Number:      b.job.Number,
		Commit:      b.job.Commit,
		Snapshot:    b.job.Snapshot,
		Version:     entry.Version,
		Layers:      layers,
		Runtime:     deployment.Runtime{Name: b.runtime.Name, Version: b.runtime.Version, Platform: platform},
		Command:     slices.Clone(entry.Args),
		Args:        b.plan.Args,
		Dir:         b.plan.Dir,
		Env:         append(runtimeEnv(b.plan.Runtime), entry.Env...),
		Writable:    b.plan.Writable,
		RequiredEnv: b.plan.RequiredEnv,
		Transport:   b.plan.Transport,
		BuiltFrom:   b.builtFrom,
		Installed:   installed,
	}
	if r.Command[0] == deployment.RuntimePath {
		r.Command[0] = b.plan.Runtime
	}
	for _, dir := range b.plan.Path {
		r.Path = append(r.Path, project.InApp(dir))
	}
	return r
}

// keepWorkspace saves a failed build's tree. Not being able to must not hide why the build failed.
func (b *build) keepWorkspace(ctx context.Context) {
	var err error
	b.job.Workspace, err = b.job.Put(ctx, func(w io.Writer) error { return b.workspace.pack(ctx, w, b.plan.Dependencies, b.cfg.Quota) })
	if err != nil {
		b.job.Output.Printf("the workspace could not be kept: %v", err)
	}
}
