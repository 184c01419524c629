package builder

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
)

// installation is the dependency tree as the install left it, before any code of the repository ran. It is stored in
// two parts, the release's layer and what was pruned from that, which together let the next build skip the install.
type installation struct {
	split
	layer   *packing        // nil if there is nothing to store
	rest    deployment.Blob // what was pruned, if it is stored already
	inputs  map[string]string
	notKept string // why the next build must install again
}

// unchanged reports whether a push touched nothing that the live release was built from.
func (b *build) unchanged() bool {
	base, settings := b.job.Base, b.job.Settings
	return b.job.Trigger == deployment.ByPush && base != nil && base.Release.BuiltFrom == b.builtFrom &&
		len(settings.Differences(base.Settings)) == 0
}

// installSteps divides the install into that of the dependencies and that of the repository's own code.
func (b *build) installSteps() (dependencies, own []deployment.Step) {
	if i := slices.IndexFunc(b.plan.Install, func(s deployment.Step) bool { return s.Own }); i >= 0 {
		return b.plan.Install[:i], b.plan.Install[i:]
	}
	return b.plan.Install, nil
}

// runsCode reports whether the repository's code runs after the install. Nothing else reads or changes the dependencies.
func (b *build) runsCode() bool {
	_, own := b.installSteps()
	return len(own) > 0 || slices.ContainsFunc(b.plan.Build, func(s deployment.Step) bool { return s.Script != "" })
}

// inputs sums up all that decides what an install makes, under the words that the build log has for it.
func (b *build) inputs() map[string]string {
	p := b.plan
	steps, _ := b.installSteps()
	return map[string]string{
		"the server":                             plan.DigestOf(p, b.job.Team, b.job.Server),
		"a manifest, lockfile, patch or setting": plan.DigestOfInputs(b.workspace.app.FS(), p),
		"the plan":                               plan.DigestOf(p, steps, p.Dir, p.Dependencies, p.Keep, b.runsCode()),
		"the runtime":                            plan.DigestOf(p, b.runtime, platform, b.cfg.Host.Isolated()),
		"an installer":                           plan.DigestOf(p, b.tools),
		"a registry":                             plan.DigestOf(p, b.registries.Env(false), b.network.added),
	}
}

// whyInstall says what stands against reusing the live release's dependencies, or returns "".
func (b *build) whyInstall(inputs map[string]string) string {
	switch base := b.job.Base; {
	case base == nil:
		return "no release is live"
	case b.job.Trigger == deployment.ByRedeploy:
		return "a redeploy uses no cache"
	case b.plan.Reinstall != "":
		return b.plan.Reinstall
	case base.Release.Installed.Inputs == nil || len(base.Release.Layers) < 2:
		return "the last build did not keep them: " + cmp.Or(base.Release.Installed.NotKept, "it had none")
	case b.plan.AsOf != "" && b.job.Commit.Time.Before(base.Release.Commit.Time):
		return "this commit is older than the live one"
	}
	for _, kind := range slices.Sorted(maps.Keys(inputs)) {
		if inputs[kind] != b.job.Base.Release.Installed.Inputs[kind] {
			return kind + " has changed"
		}
	}
	return ""
}

// install fills the dependency folders, from the live release if it can, and begins to store what is new.
func (b *build) install(ctx context.Context, ph phase) (*installation, error) {
	in := &installation{inputs: b.inputs(), notKept: b.plan.Reinstall}
	if ph.steps, _ = b.installSteps(); len(ph.steps) == 0 {
		in.notKept = "it installed nothing"
	} else if why := b.whyInstall(in.inputs); why != "" {
		b.job.Output.Printf("installing the dependencies: %s", why)
	} else if err := b.restore(ctx, in); err != nil {
		b.job.Output.Printf("installing the dependencies: those of the live release could not be restored: %v", err)
		if err := b.workspace.remove(b.plan.Dependencies...); err != nil {
			return nil, err
		}
	} else {
		b.job.Output.Printf("reusing the dependencies of release %d: nothing that the install reads has changed", b.job.Base.Release.Number)
		ph.steps = nil
		b.cfg.Metrics.Cache.WithLabelValues(dependenciesCache, "hit").Inc()
	}
	if len(ph.steps) > 0 {
		b.cfg.Metrics.Cache.WithLabelValues(dependenciesCache, "miss").Inc()
	}
	if err := errors.Join(b.workspace.Root.RemoveAll(asideDir), b.cfg.Host.Grant(b.workspace.Path)); err != nil {
		return nil, err
	}
	if err := b.runPhase(ctx, ph); err != nil {
		return nil, err
	}
	in.split = b.split()
	if in.layer != nil || len(in.folders) == 0 {
		return in, nil
	}
	// Few builds change the dependencies, so they are packed while it runs.
	in.layer = b.pack(ctx, in.dependencies())
	if b.plan.Runtime == "node" && in.notKept == "" {
		in.notKept = b.packages().DrawsOnSource(b.plan.Dependencies)
	}
	return in, nil
}

// restore puts the live release's dependencies into the workspace: only their empty folders, if nothing will read them.
func (b *build) restore(ctx context.Context, in *installation) error {
	layer, rest := b.job.Base.Release.Layers[1], b.job.Base.Release.Installed.Pruned
	restoring, ctx := errgroup.WithContext(ctx)
	if b.workspace.aside != nil {
		b.job.Output.Printf("the last build's dependencies are still in memory")
		restoring.Go(b.workspace.bringBack)
	} else if b.runsCode() || b.entryMayBeInstalled() {
		for _, blob := range []deployment.Blob{layer.Blob, rest} {
			if blob.Name != "" {
				restoring.Go(func() error { return b.unpack(ctx, blob) })
			}
		}
	}
	err := restoring.Wait()
	for _, dir := range layer.Paths {
		err = errors.Join(err, b.workspace.app.MkdirAll(filepath.FromSlash(dir), 0o755))
	}
	if err == nil {
		in.layer, in.rest = stored(layer), rest
	}
	return err
}

func (b *build) entryMayBeInstalled() bool {
	_, err := plan.Resolve(b.workspace.app.FS(), b.plan)
	return err != nil || slices.ContainsFunc(b.plan.Entries, func(e deployment.Entry) bool {
		return slices.ContainsFunc(b.plan.Dependencies, func(dir string) bool { return strings.HasPrefix(e.File, dir+"/") })
	})
}

func (b *build) unpack(ctx context.Context, blob deployment.Blob) error {
	return b.cfg.Store.Blobs.Get(ctx, blob.Name, func(r io.Reader) error {
		return archive.Unpack(ctx, r, b.workspace.app, archive.Limits{Bytes: b.cfg.Workspace, Files: maxFiles})
	})
}
