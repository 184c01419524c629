package node

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// pnpmAsIs stops pnpm from fetching the version that packageManager names, and from installing before a script.
func pnpmAsIs() []string {
	return []string{"PNPM_CONFIG_PM_ON_FAIL=ignore", "PNPM_CONFIG_VERIFY_DEPS_BEFORE_RUN=false"}
}

// pnpmInstall is never trusted: a repository's hooks and plugins run inside pnpm even with scripts off.
func pnpmInstall(p *deployment.Plan, proj project.Project, w workspace, lockfile string) deployment.Step {
	p.Explain("pnpm installs from %s", cmp.Or(lockfile, w.root.file()))
	frozen := "--frozen-lockfile"
	if lockfile == "" {
		frozen = "--no-frozen-lockfile"
	}
	// Hoisted, the tree has npm's shape, which pruning and install scripts rely on.
	args := []string{"install", frozen, "--ignore-scripts", "--node-linker=hoisted", "--store-dir=" + project.InApp(deployment.Cache)}
	step := deployment.Step{Name: "pnpm install", Args: slices.Concat([]string{"pnpm"}, args), Dir: w.root.dir, Env: pnpmAsIs()}
	if lockfile != "" {
		step.Fallbacks = []deployment.Step{thawed(step, "ERR_PNPM_OUTDATED_LOCKFILE", frozen, "--no-frozen-lockfile")}
	}
	if version := cmp.Or(declaredPNPM.FindString(w.root.PackageManager), pnpmOf(proj, lockfile)); version != "" {
		// Only an older pnpm reads an older lockfile, or settings kept in package.json.
		older := step
		older.Args = slices.Concat([]string{"npm", "exec", "--yes", "--", version}, args)
		older.When = "ERR_PNPM_"
		older.Fallbacks = nil
		step.Fallbacks = append(step.Fallbacks, older)
		if lockfile != "" {
			step.Fallbacks = append(step.Fallbacks, thawed(older, "frozen-lockfile", frozen, "--no-frozen-lockfile"))
		}
	}
	return step
}

var declaredPNPM = regexp.MustCompile(`^pnpm@\d+\.\d+\.\d+`)

// pnpmOf names a pnpm that writes lockfiles in this one's format.
func pnpmOf(proj project.Project, lockfile string) string {
	text, _ := project.Read(proj.FS, lockfile, project.MaxLockfile)
	_, format, _ := strings.Cut(string(text), "lockfileVersion:")
	format, _, _ = strings.Cut(strings.TrimLeft(format, ` '"`), ".")
	return map[string]string{"5": "pnpm@7.33.7", "6": "pnpm@8.15.9", "9": "pnpm@10.10.0"}[format]
}

// readPNPMMembers returns the patterns of the pnpm-workspace.yaml in dir. pnpm itself reports a broken one.
func readPNPMMembers(fsys fs.FS, dir string) []any {
	var workspace struct{ Packages []any }
	if text, err := project.Read(fsys, path.Join(dir, "pnpm-workspace.yaml"), project.MaxManifest); err == nil {
		_ = yaml.Unmarshal(text, &workspace)
	}
	return workspace.Packages
}
