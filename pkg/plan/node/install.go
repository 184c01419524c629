package node

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// installer is a package manager.
type installer struct {
	name      string
	lockfiles []string
	step      func(p *deployment.Plan, proj project.Project, w workspace, lockfile string) deployment.Step
}

func installers() []installer {
	return []installer{
		{"bun", []string{"bun.lock", "bun.lockb"}, bunInstall},
		{"npm", []string{"npm-shrinkwrap.json", "package-lock.json"}, npmInstall},
		{"pnpm", []string{"pnpm-lock.yaml"}, pnpmInstall},
		{"yarn", []string{"yarn.lock"}, yarnInstall},
	}
}

// lockfileIn returns the installer's lockfile in a folder, or "".
func (in installer) lockfileIn(fsys fs.FS, dir string) string {
	for _, name := range in.lockfiles {
		if file := path.Join(dir, name); project.IsFile(fsys, file) {
			return file
		}
	}
	return ""
}

func planInstall(p *deployment.Plan, proj project.Project, w workspace) error {
	switch custom := proj.Settings.Install; {
	case custom != nil && *custom == "":
		p.Explain("slipway.toml turns the install off")
		return nil
	case custom != nil:
		p.Explain("slipway.toml sets the install command")
		step := scriptStep("install in slipway.toml", w.server, "install", *custom)
		step.Env = append(step.Env, "npm_config_include=dev", "npm_config_ignore_scripts=true")
		p.Install = []deployment.Step{step}
		p.Reinstall = "install in slipway.toml may read any file"
	case len(w.root.specs(true)) == 0 && len(w.members) == 0:
		p.Explain("there are no dependencies to install")
		return nil
	default:
		in, lockfile, err := chooseInstaller(proj, w.root)
		if err != nil {
			return err
		}
		if err := checkLockfile(proj, lockfile); err != nil {
			return err
		}
		p.Install = []deployment.Step{in.step(p, proj, w, lockfile)}
		planInputs(p, proj, w)
	}
	p.Install = append(p.Install, deployment.Step{
		Name: "the dependencies' install scripts", Args: []string{"npm", "rebuild", "--foreground-scripts"}, Dir: w.root.dir, Rebuild: true,
	})
	return nil
}

func chooseInstaller(proj project.Project, root *manifest) (installer, string, error) {
	declared, _, _ := strings.Cut(root.PackageManager, "@")
	wanted := cmp.Or(proj.Settings.Installer, declared)
	if wanted == "" && root.pnpmMembers != nil && !project.IsFile(proj.FS, path.Join(root.dir, "package-lock.json")) {
		wanted = "pnpm"
	}
	for _, in := range installers() {
		lockfile := in.lockfileIn(proj.FS, root.dir)
		if in.name == wanted || wanted == "" && lockfile != "" {
			return in, lockfile, nil
		}
	}
	switch {
	case wanted == "":
		return installer{name: "npm", step: npmInstall}, "", nil
	case proj.Settings.Installer != "":
		return installer{}, "", proj.Settings.Refuse("installer", fmt.Sprintf("is %q", wanted), "use npm, pnpm, yarn or bun")
	}
	return installer{}, "", &deployment.Failure{
		Cause: fmt.Sprintf("%s is installed with %s, which is not supported", root.file(), wanted),
		Next:  `set installer = "npm" in slipway.toml to use npm instead`,
	}
}

func bunStep(p *deployment.Plan, proj project.Project, w workspace, lockfile string) deployment.Step {
	args := []string{"bun", "install", "--ignore-scripts", "--linker=hoisted", "--no-env-file", "--no-save"}
	if lockfile != "" {
		args = append(args, "--frozen-lockfile")
	}
	step := deployment.Step{Name: "bun install", Args: args, Dir: w.root.dir, Trusted: true}
	step.Env = []string{"BUN_INSTALL_CACHE_DIR=" + project.InApp(deployment.Cache)}
	if file := redirectingFile(proj, w.root.dir); file != "" {
		step.Trusted = false
		p.Explain("%s could send requests elsewhere, so with --no-sandbox the install gets no registry credentials", file)
	}
	return step
}

func bunInstall(p *deployment.Plan, proj project.Project, w workspace, lockfile string) deployment.Step {
	p.Explain("bun installs from %s", cmp.Or(lockfile, w.root.file()))
	step := bunStep(p, proj, w, lockfile)
	if lockfile != "" {
		step.Fallbacks = []deployment.Step{thawed(step, "lockfile is frozen", "--frozen-lockfile")}
	}
	return step
}

// thawed is a frozen install's fallback for a lockfile that is out of date. The versions in it that still fit are kept.
func thawed(step deployment.Step, when, flag string, instead ...string) deployment.Step {
	i := slices.Index(step.Args, flag)
	step.Args = slices.Replace(slices.Clone(step.Args), i, i+1, instead...)
	step.When = when
	step.Fallbacks = nil
	return step
}

// npmInstall lets bun, which is faster, stand in for npm wherever the result is the same.
func npmInstall(p *deployment.Plan, proj project.Project, w workspace, lockfile string) deployment.Step {
	bun := bunStep(p, proj, w, lockfile)
	args := []string{"npm", "install", "--no-package-lock"}
	if lockfile != "" {
		args = []string{"npm", "ci"}
	}
	npm := deployment.Step{
		Name: args[0] + " " + args[1], Args: append(args, "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund"), Dir: w.root.dir,
		// npm builds a git dependency by running its code, even with scripts off. Only a lockfile shows that there is none.
		Trusted: bun.Trusted && lockfile != "" && !hasGitDependency(proj, lockfile),
	}
	npm.Fallbacks = npmFallbacks(npm)
	switch {
	case proj.Settings.Installer == "npm":
		p.Explain("slipway.toml asks for npm")
		return npm
	case hasUnpublishedDependency(w):
		p.Explain("npm installs, since bun treats git and file dependencies differently")
		return npm
	case lockfile == "" && hasUnevenOverrides(proj, w.root):
		p.Explain("npm installs, since bun reads these overrides or resolutions differently")
		return npm
	case lockfile == "":
		p.Explain("there is no lockfile, so bun installs the newest versions that %s allows", w.root.file())
	default:
		p.Explain("bun installs from %s; npm takes over unless the versions are exactly the locked ones", lockfile)
	}
	// A fallback's own fallbacks are not tried, so npm's follow it in bun's list.
	afterNPM := npm.Fallbacks
	npm.Fallbacks = nil
	bun.Fallbacks = append([]deployment.Step{npm}, afterNPM...)
	bun.Lockfile = lockfile
	return bun
}

// npmFallbacks are what a person does when npm refuses a lockfile that is out of date, or peers that disagree.
func npmFallbacks(npm deployment.Step) []deployment.Step {
	var steps []deployment.Step
	if npm.Args[1] == "ci" {
		npm = thawed(npm, "npm help ci", "ci", "install", "--no-save")
		npm.Name, npm.Trusted = "npm install", false
		steps = append(steps, npm)
	}
	npm.Args = append(slices.Clone(npm.Args), "--legacy-peer-deps")
	npm.When = "ERESOLVE"
	return append(steps, npm)
}

// hasUnevenOverrides reports any but the plain overrides, by name, on which bun and npm agree. npm ignores resolutions.
func hasUnevenOverrides(proj project.Project, root *manifest) bool {
	s := readSettings(proj, root.file(), nil)
	overrides, _ := s.Overrides.(map[string]any)
	for name, value := range overrides {
		if _, plain := value.(string); !plain || strings.LastIndex(name, "@") > 0 {
			return true
		}
	}
	return s.Resolutions != nil
}

var (
	unpublishedSpec = regexp.MustCompile(`^(file:|link:|git|bitbucket:|\.|[\w.-]+/)`)
	gitResolution   = regexp.MustCompile(`"(resolved|version)"\s*:\s*"(git|[^"]*(github|gitlab|bitbucket)\.(com|org))`)
	harmlessNpmrc   = regexp.MustCompile(`^\s*([#;].*|(engine-strict|save-exact|save-prefix|legacy-peer-deps|package-lock|fund|audit|loglevel|ignore-scripts)\s*=[^$]*)?\s*$`)
)

func hasUnpublishedDependency(w workspace) bool {
	for _, m := range append([]*manifest{w.root}, w.members...) {
		for _, spec := range m.specs(true) {
			if unpublishedSpec.MatchString(spec) {
				return true
			}
		}
	}
	return false
}

func hasGitDependency(proj project.Project, lockfile string) bool {
	text, err := project.Read(proj.FS, lockfile, project.MaxLockfile)
	return err != nil || gitResolution.Match(text)
}

// redirectingFile names a configuration file of the repository that could pass credentials on: it can name another
// registry or a proxy, expand variables into either, or (bunfig.toml) load code.
func redirectingFile(proj project.Project, dir string) string {
	proj.Dir = dir
	for _, dir := range proj.Folders() {
		if file := path.Join(dir, "bunfig.toml"); project.IsFile(proj.FS, file) {
			return file
		}
		file := path.Join(dir, ".npmrc")
		if !project.IsFile(proj.FS, file) {
			continue
		}
		text, err := project.Read(proj.FS, file, project.MaxManifest)
		lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
		if err != nil || slices.ContainsFunc(lines, func(line string) bool { return !harmlessNpmrc.MatchString(line) }) {
			return file
		}
	}
	return ""
}
