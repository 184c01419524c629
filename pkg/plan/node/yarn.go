package node

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// The two lines of Yarn, as tools. Yarn 4 also reads the lockfiles of 2 and 3.
const (
	Yarn1 = "yarn@1"
	yarn4 = "yarn@4"
)

// yarnOf returns a repository's line of Yarn, and the variables that keep it from handing over to another copy.
func yarnOf(proj project.Project, root *manifest) (tool string, env []string) {
	lockfile, err := project.Read(proj.FS, path.Join(root.dir, "yarn.lock"), project.MaxLockfile)
	modern := bytes.Contains(lockfile, []byte("\n__metadata:")) || bytes.HasPrefix(lockfile, []byte("__metadata:"))
	if version, declared := strings.CutPrefix(root.PackageManager, "yarn@"); declared {
		modern = modern || !strings.HasPrefix(version, "1.")
	} else if err != nil {
		modern = project.IsFile(proj.FS, path.Join(root.dir, ".yarnrc.yml"))
	}
	if !modern {
		return Yarn1, []string{"YARN_IGNORE_PATH=1", "SKIP_YARN_COREPACK_CHECK=1", "YARN_DISABLE_SELF_UPDATE_CHECK=true", "YARN_IGNORE_ENGINES=true"}
	}
	// With node_modules in place of Plug'n'Play, plain Node starts the server, and pruning and install scripts work as for npm.
	return yarn4, []string{"YARN_IGNORE_PATH=1", "YARN_NODE_LINKER=node-modules", "YARN_ENABLE_TELEMETRY=0", "YARN_ENABLE_HARDENED_MODE=0"}
}

// yarnInstall is never trusted: Yarn loads a repository's plugins, and builds git dependencies.
func yarnInstall(p *deployment.Plan, proj project.Project, w workspace, lockfile string) deployment.Step {
	tool, env := yarnOf(proj, w.root)
	p.Explain("%s installs from %s", tool, cmp.Or(lockfile, w.root.file()))
	step := deployment.Step{Name: "yarn install", Dir: w.root.dir, Env: env}
	var loose deployment.Step
	if tool == Yarn1 {
		step.Args = []string{tool, "install", "--frozen-lockfile", "--ignore-scripts", "--production=false", "--non-interactive", "--no-progress"}
		loose = thawed(step, "lockfile needs to be updated", "--frozen-lockfile", "--pure-lockfile")
	} else {
		step.Args = []string{tool, "install", "--immutable", "--mode=skip-build"}
		loose = thawed(step, "YN0028", "--immutable", "--no-immutable")
		p.Reinstall = "Yarn may read the repository's plugins and patches"
	}
	if lockfile == "" {
		loose.When = ""
		return loose
	}
	step.Fallbacks = []deployment.Step{loose}
	return step
}

var publicResolution = regexp.MustCompile(`(?m)^(\s+resolved "?)https://registry\.(yarnpkg|npmjs)\.\w+/`)

// ForYarn1 points a lockfile's public packages at the host's registry. npm does that by itself, and Yarn 1 does not.
func ForYarn1(text []byte, registry string) []byte {
	if registry == "" {
		return text
	}
	return publicResolution.ReplaceAll(text, []byte("${1}"+strings.ReplaceAll(strings.TrimSuffix(registry, "/"), "$", "$$")+"/"))
}
