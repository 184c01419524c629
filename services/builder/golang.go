package builder

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/golang"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

// prepareGo finds the module proxies, and brings back what the live release's build compiled.
func (b *build) prepareGo(ctx context.Context) error {
	if b.plan.Runtime != "go" {
		return nil
	}
	modules, err := b.cfg.Toolchain.Modules(ctx, b.runtime)
	if err != nil {
		return err
	}
	b.network.allowed = append(b.network.allowed, modules.URLs()...)
	b.plan.Install = withModules(b.plan.Install, modules)
	base := b.job.Base
	if base == nil || b.job.Trigger == deployment.ByRedeploy || base.Release.Installed.Pruned.Name == "" ||
		base.Release.Runtime != (deployment.Runtime{Name: "go", Version: b.runtime.Version, Platform: platform}) {
		return nil
	}
	if err := b.unpack(ctx, base.Release.Installed.Pruned); err != nil {
		b.job.Output.Printf("compiling everything: the packages of release %d could not be restored: %v", base.Release.Number, err)
		return b.workspace.remove(golang.Compiled)
	}
	b.job.Output.Printf("reusing the packages that release %d compiled, where their source is the same", base.Release.Number)
	return nil
}

// withModules copies the steps, as the plan that is stored must not get the host's settings.
func withModules(steps []deployment.Step, modules toolchain.Modules) []deployment.Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		steps[i].Env, steps[i].Fallbacks = slices.Concat(modules.Env(step.Trusted), step.Env), withModules(step.Fallbacks, modules)
	}
	return steps
}

// dropGoSources leaves the program and the files that it may read.
func (b *build) dropGoSources() error {
	if b.plan.Runtime != "go" {
		return nil
	}
	var sources []string
	err := fs.WalkDir(b.workspace.app.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == deployment.Scratch:
			return fs.SkipDir
		case d.IsDir() && (d.Name() == "vendor" && b.isModule(path.Dir(name)) || d.Name() == "testdata"):
			sources = append(sources, name)
			return fs.SkipDir
		case !d.IsDir() && strings.HasSuffix(name, ".go"):
			sources = append(sources, name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.workspace.remove(sources...)
}

func (b *build) isModule(dir string) bool {
	_, err := fs.Stat(b.workspace.app.FS(), path.Join(dir, "go.mod"))
	return err == nil
}

// keepCompiled has the compiler's cache stored for the next build, unless the repository's code could have written to it.
func (b *build) keepCompiled(installed deployment.Installed) deployment.Installed {
	if b.plan.Runtime != "go" || slices.ContainsFunc(slices.Concat(b.plan.Install, b.plan.Build), func(s deployment.Step) bool { return s.Script != "" }) {
		return installed
	}
	b.unstored = []string{golang.Compiled}
	return deployment.Installed{Pruned: deployment.Blob{Name: path.Join(b.job.Server, b.job.ID, deployment.NewID())}}
}
