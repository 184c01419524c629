package python

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// What uv prints when an index has no upload dates, when the date rules out every version that would do,
// and when requirements conflict.
const (
	noUploadDates = "missing an upload date"
	tooNew        = "exclude-newer"
	noSolution    = "unsatisfiable" // the last word of a proof whose start may be long gone
)

func (s server) planInstall(p *deployment.Plan) error {
	if in := s.Settings.Installer; in != "" && in != "uv" {
		return s.Settings.Refuse("installer", fmt.Sprintf("is %q", in), "use uv for a Python server")
	}
	create := s.uv("uv venv", "venv", "--quiet", "--no-config", "--no-project", "--clear", "--relocatable", "--python", deployment.RuntimePath, venv)
	create.Trusted, create.Offline = true, true
	p.Install = []deployment.Step{create}

	if err := s.planDependencies(p); err != nil {
		return err
	}
	if !s.hasBuild() {
		// Compiled with the install, their layer can be packed during the build.
		p.Install = append(p.Install, s.compileDependencies())
	}

	switch {
	case s.installsItself():
		// This needs the network, for the build backend, and a cache outside the folder that the backend packs.
		step := s.uv("installing the project", "pip", "install", "--no-deps", "--no-cache", "--link-mode=copy", "--target", Site, ".")
		step.Own = true
		step.Optional = s.packageFolder() == "" || s.manifest.BuildSystem == nil || s.manifest.Tool.Poetry.Name != ""
		p.Install = append(p.Install, step)
		if step.Optional {
			p.Explain("the project is installed if it builds, else it runs from its source")
		} else {
			p.Explain("package pattern: pyproject.toml has a build system, and %s holds the package", s.File(s.packageFolder()))
		}
	case s.declares():
		p.Explain("script pattern: the dependencies in pyproject.toml are installed, and the project runs from its source")
	case s.Has("requirements.txt"):
		p.Explain("legacy pattern: the dependencies are in requirements.txt")
	}
	return nil
}

func (s server) planDependencies(p *deployment.Plan) error {
	switch {
	case s.Settings.Install != nil:
		p.Explain("slipway.toml sets the install command")
		if *s.Settings.Install != "" {
			p.Reinstall = "install in slipway.toml may read any file"
			p.Install = append(p.Install, s.script("install in slipway.toml", *s.Settings.Install))
		}
	case s.declares(), s.translated != nil:
		return s.planDeclared(p)
	case installRequires.Match(s.setup):
		s.resolve(p, "setuptools must run to list the dependencies", s.setupFile(), "--requirements", s.setupFile())
	case s.Has("requirements.txt"):
		var r requirements
		if err := r.read(s.FS, s.File("requirements.txt")); err != nil {
			return err
		}
		p.Inputs = append(p.Inputs, r.files...)
		p.Recode = append(p.Recode, r.files...)
		args := []string{"--requirements", "requirements.txt"}
		if slices.ContainsFunc(r.lines, windowsOnly.MatchString) {
			p.Explain("requirements.txt was frozen on Windows, whose own packages are left out")
			args = append(args, "--excludes", s.write(p, "exclusions", strings.Split(windowsPackages, "|")))
		}
		s.resolve(p, s.distrust("requirements.txt", r.lines), "requirements.txt", args...)
	default:
		p.Explain("there are no dependencies to install")
	}
	return nil
}

const windowsPackages = "pywin32|pypiwin32|pywinpty|windows-curses"

var windowsOnly = regexp.MustCompile(`(?i)^(` + windowsPackages + `)\s*==[^;]*$`)

// planDeclared installs exactly what an up-to-date uv.lock says. Any other lockfile holds what it can to its versions.
func (s server) planDeclared(p *deployment.Plan) error {
	var l lock
	if s.listedIn == "pyproject.toml" {
		var err error
		if l, err = s.readLock(); err != nil {
			return err
		}
	}
	wanted := s.translated
	var extra []string
	if wanted == nil {
		wanted = s.manifest.Project.Dependencies
		if name := s.sdkExtra(); name != "" {
			p.Explain("the extra %s is installed too, as it holds the MCP SDK", name)
			extra = []string{"--extra", name}
			wanted = slices.Concat(wanted, s.manifest.Project.Extras[name])
		}
	}
	distrust := s.distrust(s.listedIn, wanted)
	if l.file != "" {
		p.Inputs = append(p.Inputs, l.file)
	}
	if path.Base(l.file) == "uv.lock" && s.translated == nil {
		missing := l.outdated(s.normalName(), s.manifest.Project.Dependencies)
		if missing == "" {
			p.Explain("uv installs the versions in %s", l.file)
			s.sync(p, distrust, extra)
			return nil
		}
		p.Explain("%s is out of date: it does not have %s", l.file, missing)
	}
	args := append([]string{"--requirements", "pyproject.toml"}, extra...)
	if s.translated != nil {
		args = []string{"--requirements", s.write(p, "requirements", s.translated)}
	} else if len(s.manifest.Project.Dynamic) > 0 {
		distrust = cmp.Or(distrust, "the project's build backend must run to list its metadata")
	}
	pins := l.pins(wanted)
	if pins == nil {
		s.resolve(p, distrust, s.listedIn, args...)
		return nil
	}
	p.Explain("uv keeps to the versions in %s, unless they conflict with %s", l.file, s.listedIn)
	s.resolvePinned(p, distrust, pins, args)
	return nil
}

// sync installs exactly what uv.lock says.
func (s server) sync(p *deployment.Plan, distrust string, extra []string) {
	step := s.uv("uv sync", "sync", "--frozen", "--no-default-groups", "--no-install-project", "--no-editable", "--python", deployment.RuntimePath)
	step.Args = append(step.Args, extra...)
	if distrust == "" {
		// The manifest names no local package, so one in the lockfile could only be there to get its code run.
		step.Args = append(step.Args, "--no-install-local")
	}
	p.Install = append(p.Install, s.attempts(p, step, distrust, time.Time{}))
}

// resolvePinned holds dependencies to the pins. If those conflict, it resolves as of the commit's date, and at last freely.
func (s server) resolvePinned(p *deployment.Plan, distrust string, pins, args []string) {
	constraints := []string{"--constraints", s.write(p, "locked-versions", pins)}
	pinned := s.attempts(p, s.pipInstall(slices.Concat(constraints, args)), distrust, time.Time{})
	free := s.pipInstall(args)
	free.When = noSolution
	if !s.CommitTime.IsZero() {
		p.AsOf = s.CommitTime.UTC().Format(time.RFC3339)
		dated := s.pipInstall(slices.Concat(args, []string{"--exclude-newer", p.AsOf}))
		dated.When = noSolution
		pinned.Fallbacks = append(pinned.Fallbacks, dated)
	}
	pinned.Fallbacks = append(pinned.Fallbacks, free)
	p.Install = append(p.Install, pinned)
}

// resolve installs dependencies that no lockfile holds to a version.
func (s server) resolve(p *deployment.Plan, distrust, file string, args ...string) {
	if !s.CommitTime.IsZero() {
		p.Explain("there is no lockfile, so the dependencies in %s are resolved as of the commit's date", s.File(file))
	}
	p.Install = append(p.Install, s.attempts(p, s.pipInstall(args), distrust, s.CommitTime))
}

func (s server) pipInstall(args []string) deployment.Step {
	return s.uv("uv pip install", append([]string{"pip", "install", "--no-editable"}, args...)...)
}

// attempts first installs wheels only, which runs no package's code and so may use registry credentials, and only then
// allows builds from source. Either drops the date if the date is what stands in the way.
func (s server) attempts(p *deployment.Plan, base deployment.Step, distrust string, date time.Time) deployment.Step {
	var steps []deployment.Step
	add := func(trusted bool, when string, flags ...string) {
		step := base
		step.Args = slices.Concat(base.Args, flags)
		step.Trusted = trusted
		step.When = when
		steps = append(steps, step)
	}
	var dated []string
	if !date.IsZero() {
		p.AsOf = date.UTC().Format(time.RFC3339)
		dated = []string{"--exclude-newer", p.AsOf}
	}
	p.Inputs = append(p.Inputs, s.FindAll("pyproject.toml")...)
	if distrust != "" {
		p.Reinstall = distrust
		p.Explain("%s, so with --no-sandbox the install gets no registry credentials", distrust)
	} else {
		add(true, "", slices.Concat(dated, []string{"--no-build"})...)
		if dated != nil {
			add(true, noUploadDates, "--no-build")
		}
	}
	add(false, "", dated...)
	if dated != nil {
		add(false, noUploadDates)
		add(false, tooNew)
	}
	steps[0].Fallbacks = steps[1:]
	return steps[0]
}

// A requirement that is more than a name, versions and markers: an option other than --hash, a path, a URL or a variable.
var (
	indirect         = regexp.MustCompile(`(?m)^\s*[-.]|[@/$]`)
	harmlessSettings = []string{"dev-dependencies", "package", "default-groups", "required-version", "build-backend"}
)

// distrust says how the repository could make uv run its code or send requests elsewhere, or returns "".
func (s server) distrust(file string, requirements []string) string {
	if config := s.Find("uv.toml"); config != "" {
		return config + " configures uv"
	}
	for _, dir := range s.Folders() {
		above := project.Project{FS: s.FS, Dir: dir}
		if !above.Has("pyproject.toml") {
			continue
		}
		var m pyproject
		name := above.File("pyproject.toml")
		if project.ReadTOML(s.FS, name, &m) != nil {
			return name + " cannot be read"
		}
		for key := range m.Tool.UV {
			if !slices.Contains(harmlessSettings, key) {
				return name + " configures uv"
			}
		}
	}
	if slices.ContainsFunc(requirements, indirect.MatchString) {
		return s.File(file) + " names options, paths or URLs"
	}
	return ""
}

func (s server) env() []string {
	return []string{
		"VIRTUAL_ENV=" + s.inApp(venv), "UV_PROJECT_ENVIRONMENT=" + s.inApp(venv), "UV_PYTHON_DOWNLOADS=never",
		"UV_CACHE_DIR=" + project.InApp(deployment.Cache),
	}
}

func (s server) uv(name string, args ...string) deployment.Step {
	return deployment.Step{Name: name, Args: append([]string{"uv"}, args...), Dir: s.Dir, Env: s.env()}
}

func (s server) script(name, text string) deployment.Step {
	return deployment.Step{Name: name, Script: text, Dir: s.Dir, Env: s.env(), Path: []string{s.File(venv + "/bin")}, Tools: []string{"uv"}}
}
