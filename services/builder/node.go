package builder

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// nodeEnv is what a Node step needs to know of this host.
func (b *build) nodeEnv(ph phase) []string {
	if b.plan.Runtime != "node" {
		return nil
	}
	var env []string
	// node-gyp would otherwise download the headers.
	prefix := filepath.Dir(filepath.Dir(b.runtime.Path))
	if _, err := os.Stat(filepath.Join(prefix, "include", "node", "node.h")); err == nil {
		env = append(env, "npm_config_nodedir="+prefix, "npm_package_config_node_gyp_nodedir="+prefix)
	}
	if registry := b.npmRegistry(); ph.online && registry != "" {
		env = append(env, "YARN_NPM_REGISTRY_SERVER="+strings.TrimSuffix(registry, "/"))
		if address, err := url.Parse(registry); err == nil && address.Scheme == "http" {
			env = append(env, "YARN_UNSAFE_HTTP_WHITELIST="+address.Hostname())
		}
	}
	return env
}

func (b *build) npmRegistry() string {
	for _, variable := range b.registries.Env(false) {
		if registry, ok := strings.CutPrefix(variable, "npm_config_registry="); ok {
			return registry
		}
	}
	return ""
}

// adaptLockfile points Yarn 1's lockfile at the host's registry, until restore is called.
func (b *build) adaptLockfile(step deployment.Step) (restore func() error, err error) {
	file, nothing := path.Join(step.Dir, "yarn.lock"), func() error { return nil }
	if slices.Index(step.Args, node.Yarn1) != 0 || !project.IsFile(b.workspace.app.FS(), file) {
		return nothing, nil
	}
	text, err := project.Read(b.workspace.app.FS(), file, project.MaxLockfile)
	if err != nil {
		return nil, err
	}
	write := func(text []byte) error {
		// The step may have left something else there, such as a FIFO.
		return errors.Join(b.workspace.remove(file), b.workspace.app.WriteFile(file, text, 0o644))
	}
	if adapted := node.ForYarn1(text, b.npmRegistry()); !bytes.Equal(adapted, text) {
		return func() error { return write(text) }, write(adapted)
	}
	return nothing, nil
}

// runInstallScripts runs those of the dependencies. Only a package that the server needs to run can fail the install.
func (b *build) runInstallScripts(ctx context.Context, ph phase, step deployment.Step) error {
	names := b.packages().WithInstallScripts(b.plan.Dependencies)
	if len(names) == 0 {
		return nil
	}
	needs, dirs := b.packages().Needs(b.plan.Dependencies, b.plan.Dir)
	run := func(names ...string) error {
		some := step
		some.Rebuild, some.Args = false, slices.Concat(step.Args, []string{"--"}, names)
		return b.runStep(ctx, ph, some)
	}
	for len(names) > 0 {
		err := run(names...)
		failure, own := errors.AsType[*stepFailure](err)
		if !own {
			return err
		}
		i := slices.IndexFunc(names, func(name string) bool { return blames(failure.output, dirs[name]) })
		if i < 0 || needs[names[i]] == node.Required {
			return err
		}
		b.job.Output.Printf("going on without the install script of %s, which the server does not need to run", names[i])
		if needs[names[i]] == node.Optional {
			// As npm does, so that those who look for it find that it is not there.
			if err := b.workspace.remove(dirs[names[i]]...); err != nil {
				return err
			}
			b.tree = nil
		}
		names = slices.Delete(names, i, i+1)
	}
	return nil
}

// blames reports whether npm's last words put the failure in one of these folders.
func blames(output string, dirs []string) bool {
	match := failedPath.FindAllStringSubmatch(output, -1)
	return match != nil && slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasSuffix(match[len(match)-1][1], "/"+dir) })
}

var failedPath = regexp.MustCompile(`(?m)^npm (?:error|ERR!) path (.*)$`)

// launch settles what runs a Node entry, and makes that the release's runtime.
func (b *build) launch(ctx context.Context, entry deployment.Entry) (_ deployment.Entry, err error) {
	if b.plan.Runtime != "node" {
		return entry, nil
	}
	switch entry = node.Launch(b.workspace.app.FS(), entry); entry.Args[0] {
	case node.Bun:
		b.runtime, err = b.cfg.Toolchain.Tool(ctx, node.Bun)
		entry.Env = append(entry.Env, "BUN_RUNTIME_TRANSPILER_CACHE_PATH=0", "DO_NOT_TRACK=1")
	case project.InApp(entry.File):
		err = b.workspace.makeRunnable(entry.File)
	}
	return entry, err
}
