package python

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// What uv prints when an index has no upload dates, and when the date rules out every version that would do.
const (
	noUploadDates = "missing an upload date"
	tooNew        = "exclude-newer"
)

func (s server) planInstall(p *deployment.Plan) error {
	if in := s.Settings.Installer; in != "" && in != "uv" {
		return s.Settings.Refuse("installer", fmt.Sprintf("is %q", in), "use uv for a Python server")
	}
	create := s.uv("uv venv", "venv", "--quiet", "--no-config", "--no-project", "--clear", "--relocatable", "--python", deployment.RuntimePath, venv)
	create.Trusted, create.Offline = true, true
	p.Install = []deployment.Step{create}

	declares := len(s.manifest.Project.Dependencies) > 0 || slices.Contains(s.manifest.Project.Dynamic, "dependencies")
	switch lockfile := s.lockfile(); {
	case s.Settings.Install != nil:
		p.Explain("slipway.toml sets the install command")
		if *s.Settings.Install != "" {
			p.Reinstall = "install in slipway.toml may read any file"
			p.Install = append(p.Install, s.script("install in slipway.toml", *s.Settings.Install))
		}
	case declares && lockfile != "":
		p.Explain("uv installs the versions in %s", lockfile)
		step := s.uv("uv sync", "sync", "--frozen", "--no-default-groups", "--no-install-project", "--no-editable", "--python", deployment.RuntimePath)
		if s.distrust("pyproject.toml") == "" {
			// The manifest names no local package, so one in the lockfile could only be there to get its code run.
			step.Args = append(step.Args, "--no-install-local")
		}
		p.Inputs = append(p.Inputs, lockfile)
		p.Install = append(p.Install, s.attempts(p, step, "pyproject.toml", time.Time{}))
	case declares:
		p.Install = append(p.Install, s.unlocked(p, "pyproject.toml"))
	case s.Has("requirements.txt"):
		p.Install = append(p.Install, s.unlocked(p, "requirements.txt"))
	case len(s.manifest.Tool.Poetry.Dependencies) > 0:
		return &deployment.Failure{
			Cause: s.File("pyproject.toml") + " lists its dependencies for Poetry, which is not supported",
			Next:  "list them under [project], or add a requirements.txt",
		}
	default:
		p.Explain("there are no dependencies to install")
	}
	if !s.hasBuild() {
		// Compiled with the install, their layer can be packed during the build.
		p.Install = append(p.Install, s.compileDependencies())
	}

	switch {
	case s.installsItself():
		// This needs the network, for the build backend, and a cache outside the folder that the backend packs.
		step := s.uv("installing the project", "pip", "install", "--no-deps", "--no-cache", "--link-mode=copy", "--target", Site, ".")
		step.Own, step.Optional = true, s.packageFolder() == ""
		p.Install = append(p.Install, step)
		if step.Optional {
			p.Explain("the project has scripts but no package folder: it is installed if it builds, else its script's function is called")
		} else {
			p.Explain("package pattern: pyproject.toml has a build system, and %s holds the package", s.File(s.packageFolder()))
		}
	case declares:
		p.Explain("script pattern: the dependencies in pyproject.toml are installed, and the project runs from its source")
	case s.Has("requirements.txt"):
		p.Explain("legacy pattern: the dependencies are in requirements.txt")
	}
	return nil
}

func (s server) planBuild(p *deployment.Plan) {
	if s.hasBuild() {
		p.Explain("slipway.toml sets the build command")
		// The command may patch a dependency, which bytecode made earlier would hide.
		p.Build = append(p.Build, s.script("build in slipway.toml", *s.Settings.Build), s.compileDependencies())
	}
	p.Build = append(p.Build, s.compile("compiling the project to bytecode", ".", Site))
}

func (s server) hasBuild() bool { return s.Settings.Build != nil && *s.Settings.Build != "" }

func (s server) compileDependencies() deployment.Step {
	return s.compile("compiling the dependencies to bytecode", venv)
}

//go:embed compile.py
var compileProgram string

// compile makes bytecode now, as a release is read-only. A server runs without it, only slower to start.
func (s server) compile(name string, folders ...string) deployment.Step {
	args := append([]string{deployment.RuntimePath, "-I", "-S", "-W", "ignore", "-c", compileProgram}, folders...)
	return deployment.Step{Name: name, Args: args, Dir: s.Dir, Optional: true, Offline: true}
}

// lockfile returns the uv.lock of the project, or of the workspace above it that it belongs to.
func (s server) lockfile() string {
	file := s.Find("uv.lock")
	if file == "" || file == s.File("uv.lock") {
		return file
	}
	if text, _ := project.Read(s.FS, file, project.MaxLockfile); bytes.Contains(text, fmt.Appendf(nil, "name = %q", s.normalName())) {
		return file
	}
	return ""
}

func (s server) unlocked(p *deployment.Plan, file string) deployment.Step {
	if !s.CommitTime.IsZero() {
		p.Explain("there is no uv.lock, so %s is resolved as of the commit's date", s.File(file))
	}
	return s.attempts(p, s.uv("uv pip install", "pip", "install", "--no-editable", "--requirements", file), file, s.CommitTime)
}

// attempts first installs wheels only, which runs no package's code and so may use registry credentials, and only then
// allows builds from source. Either drops the date if the date is what stands in the way.
func (s server) attempts(p *deployment.Plan, base deployment.Step, file string, date time.Time) deployment.Step {
	var steps []deployment.Step
	add := func(trusted bool, when string, flags ...string) {
		step := base
		step.Args, step.Trusted, step.When = slices.Concat(base.Args, flags), trusted, when
		steps = append(steps, step)
	}
	var dated []string
	if !date.IsZero() {
		p.AsOf = date.UTC().Format(time.RFC3339)
		dated = []string{"--exclude-newer", p.AsOf}
	}
	p.Inputs = slices.Concat(p.Inputs, []string{s.File(file)}, s.FindAll("pyproject.toml"))
	if reason := s.distrust(file); reason != "" {
		p.Reinstall = reason
		p.Explain("%s, so the install gets no registry credentials", reason)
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
	comment          = regexp.MustCompile(`(?m)(^|\s)#.*$|--hash=\w+:\w+`)
	indirect         = regexp.MustCompile(`(?m)^\s*[-.]|[@/$]`)
	harmlessSettings = []string{"dev-dependencies", "package", "default-groups", "required-version", "build-backend"}
)

// distrust says how the repository could make uv run its code or send requests elsewhere, or returns "".
func (s server) distrust(file string) string {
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
	requirements := []string{}
	if file == "pyproject.toml" {
		requirements = s.manifest.Project.Dependencies
		if len(s.manifest.Project.Dynamic) > 0 && s.lockfile() == "" {
			return "the project's build backend must run to list its metadata"
		}
	} else {
		text, err := project.Read(s.FS, s.File(file), project.MaxManifest)
		if err != nil {
			return err.Error()
		}
		requirements = append(requirements, comment.ReplaceAllString(string(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))), ""))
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
