package node

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// pnpmAsIs stops pnpm from fetching the version that packageManager names, and from installing before a script.
func pnpmAsIs() []string {
	return []string{"PNPM_CONFIG_PM_ON_FAIL=ignore", "PNPM_CONFIG_VERIFY_DEPS_BEFORE_RUN=false"}
}

// pnpmInstall is never trusted: a repository's hooks and plugins run inside pnpm even with scripts off.
func pnpmInstall(p *deployment.Plan, _ project.Project, w workspace, lockfile string) deployment.Step {
	p.Explain("pnpm installs from %s; it can run the repository's hooks, so it gets no registry credentials", cmp.Or(lockfile, w.root.file()))
	frozen := "--frozen-lockfile"
	if lockfile == "" {
		frozen = "--no-frozen-lockfile"
	}
	// Hoisted, the tree has npm's shape, which pruning and install scripts rely on.
	args := []string{"install", frozen, "--ignore-scripts", "--node-linker=hoisted", "--store-dir=" + project.InApp(deployment.Cache)}
	step := deployment.Step{Name: "pnpm install", Args: slices.Concat([]string{"pnpm"}, args), Dir: w.root.dir, Env: pnpmAsIs()}
	if declared := declaredPNPM.FindString(w.root.PackageManager); declared != "" {
		// Only an older pnpm reads an older lockfile, or settings kept in package.json.
		older := step
		older.Args, older.When = slices.Concat([]string{"npm", "exec", "--yes", "--", declared}, args), "ERR_PNPM_"
		step.Fallbacks = []deployment.Step{older}
	}
	return step
}

var declaredPNPM = regexp.MustCompile(`^pnpm@\d+\.\d+\.\d+`)

// readPNPMMembers returns the patterns of the pnpm-workspace.yaml in dir. pnpm itself reports a broken one.
func readPNPMMembers(fsys fs.FS, dir string) []any {
	var workspace struct{ Packages []any }
	if text, err := project.Read(fsys, path.Join(dir, "pnpm-workspace.yaml"), project.MaxManifest); err == nil {
		_ = yaml.Unmarshal(text, &workspace)
	}
	return workspace.Packages
}
