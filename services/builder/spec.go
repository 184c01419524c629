package builder

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

const (
	home       = "/build"
	systemPath = "/usr/local/bin:/usr/bin:/bin"

	maxOpenFiles = 8192
)

// spec is everything that a step can see.
func (b *build) spec(ph phase, step deployment.Step) sandbox.Spec {
	spec := sandbox.Spec{
		Args: b.args(step),
		Dir:  project.InApp(step.Dir),
		Env:  slices.Concat([]string{"CI=true", "HOME=" + home, "PATH=" + b.path(step)}, runtimeEnv(b.plan.Runtime), step.Env),
		Mounts: []sandbox.Mount{
			{Source: filepath.Join(b.workspace.Path, appDir), Target: project.InApp("."), Writable: true},
			{Source: filepath.Join(b.workspace.Path, homeDir), Target: home, Writable: true},
		},
		Limits: sandbox.Limits{
			// What a step writes to the workspace is charged to it as memory.
			Memory:    b.cfg.Memory + max(0, b.workspace.Size-b.workspace.Used()),
			Tmp:       b.cfg.Memory,
			Processes: b.cfg.Processes,
			Files:     maxOpenFiles,
			CPU:       b.cfg.CPU,
		},
	}
	shown := slices.Clone(b.runtime.Dirs)
	for _, name := range tools(step) {
		shown = append(shown, b.tools[name].Dirs...)
	}
	if ph.online {
		spec.Network = b.network.policy()
		spec.Env = append(spec.Env, sandbox.WithDefaults(b.network.env, b.registries.Env(b.credentials))...)
		spec.Env = sandbox.WithDefaults(spec.Env, b.placeholders(step.Dir))
		shown = append(shown, b.registries.Files()...)
	}
	slices.Sort(shown)
	for _, path := range slices.Compact(shown) {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: path, Target: path})
	}
	return spec
}

// runtimeEnv is what a runtime gets in builds and in the release alike.
func runtimeEnv(runtime string) []string {
	if runtime == "node" {
		return []string{"NODE_ENV=production"}
	}
	return nil
}

func (b *build) args(step deployment.Step) []string {
	if step.Script != "" {
		return []string{"sh", "-c", step.Script}
	}
	args := slices.Clone(step.Args)
	if tool, ok := b.tools[args[0]]; ok {
		args[0] = tool.Path
	}
	if i := slices.Index(args, deployment.RuntimePath); i >= 0 {
		args[i] = b.runtime.Path
	}
	return args
}

func (b *build) path(step deployment.Step) string {
	var dirs []string
	for _, dir := range step.Path {
		dirs = append(dirs, project.InApp(dir))
	}
	dirs = append(dirs, filepath.Dir(b.runtime.Path))
	for _, name := range tools(step) {
		dirs = append(dirs, filepath.Dir(b.tools[name].Path))
	}
	return strings.Join(append(dirs, systemPath), string(os.PathListSeparator))
}

// tools names the programs that a step needs beside the runtime.
func tools(step deployment.Step) []string {
	if len(step.Args) > 0 && step.Args[0] != deployment.RuntimePath {
		return step.Args[:1]
	}
	return step.Tools
}

// findTools gets every tool that the steps may need, so that a first download counts against no timeout.
func (b *build) findTools(ctx context.Context, steps []deployment.Step) error {
	if b.tools == nil {
		b.tools = map[string]toolchain.Program{}
	}
	for _, step := range steps {
		for _, name := range tools(step) {
			if _, found := b.tools[name]; found {
				continue
			}
			tool, err := b.cfg.Toolchain.Tool(ctx, name)
			if err != nil {
				return err
			}
			b.tools[name] = tool
		}
		if err := b.findTools(ctx, step.Fallbacks); err != nil {
			return err
		}
	}
	return nil
}

// offerCredentials lets the first steps see registry credentials, where there is no sandbox to sign for. bun reads
// those of scopes only from a file.
func (b *build) offerCredentials() error {
	b.credentials = true
	return b.writeNpmrc()
}

// dropCredentials takes them away for good, before untrusted code first runs: that code could leave something behind
// for a later, trusted step to obey.
func (b *build) dropCredentials() error {
	if !b.credentials {
		return nil
	}
	b.credentials = false
	return b.writeNpmrc()
}

func (b *build) writeNpmrc() error {
	return b.workspace.Root.WriteFile(homeDir+"/.npmrc", []byte(b.registries.Npmrc(b.credentials)), 0o644)
}
