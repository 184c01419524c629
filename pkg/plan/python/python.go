// Package python plans Python servers, which uv installs.
package python

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	pep440 "github.com/aquasecurity/go-pep440-version"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const (
	venv = ".venv"
	// Site is where, in the server's folder, the project's own package is installed. It is apart from the venv so
	// that the dependency layer holds none of the project's code.
	Site = deployment.Scratch + "/site"
)

// pyproject is a pyproject.toml.
type pyproject struct {
	BuildSystem map[string]any `toml:"build-system"`
	Project     struct {
		Name           string
		RequiresPython string `toml:"requires-python"`
		Dependencies   []string
		Extras         map[string][]string `toml:"optional-dependencies"`
		Dynamic        []string
		Scripts        map[string]string
		GUIScripts     map[string]string `toml:"gui-scripts"`
	}
	Tool struct {
		UV     map[string]any
		Poetry poetry
	}
}

// server is a project with what its pyproject.toml says, which is nothing if it has none.
type server struct {
	project.Project
	manifest pyproject
	fastmcp  fastmcpConfig
	setup    []byte // setup.py and setup.cfg, if they describe the project
	inline   string // the script that lists its own dependencies
	// translated are the dependencies in listedIn, where uv does not look for them.
	translated []string
	listedIn   string
}

var sdkPattern = regexp.MustCompile(`(?im)(^|["'])(fast)?mcp\s*(\[|[<>=~!;(#]|["']\s*[,\]]|$)`)

// UsesSDK reports whether a manifest depends on an MCP SDK.
func UsesSDK(manifest []byte) bool { return sdkPattern.Match(keywords.ReplaceAll(manifest, nil)) }

var keywords = regexp.MustCompile(`(?m)^\s*keywords\s*=\s*\[[^\]]*\]`)

// Plan plans the Python server in a folder.
func Plan(proj project.Project) (deployment.Plan, error) {
	var p deployment.Plan
	s := server{Project: proj, listedIn: "pyproject.toml"}
	if err := s.read(); err != nil {
		return p, err
	}
	if s.Has("pyproject.toml") {
		p.Recode = s.FindAll("pyproject.toml")
	}
	s.planVersions(&p)
	if err := s.planInstall(&p); err != nil {
		return p, err
	}
	s.planBuild(&p)
	p.Dependencies = []string{s.File(venv)}
	p.Path = []string{s.File(venv + "/bin")}
	if err := s.planEntries(&p); err != nil {
		return p, err
	}
	s.planLogFiles(&p)
	return p, nil
}

// read gathers, as a pyproject.toml would say it, what the project says in any of the older or smaller ways.
func (s *server) read() error {
	if s.Has("pyproject.toml") {
		if err := project.ReadTOML(s.FS, s.File("pyproject.toml"), &s.manifest); err != nil {
			return err
		}
	}
	if err := s.adoptPoetry(); err != nil {
		return err
	}
	if err := s.readFastMCP(); err != nil {
		return err
	}
	s.adoptSetup()
	if s.declares() || s.translated != nil || s.setup != nil || s.Has("requirements.txt") {
		return nil
	}
	return s.adoptInline()
}

// IsBareWorkspace reports whether the top of a tree only gathers the members of a uv workspace.
func IsBareWorkspace(fsys fs.FS) bool {
	s := server{Project: project.Project{FS: fsys, Dir: "."}}
	if s.read() != nil || s.manifest.Tool.UV["workspace"] == nil {
		return false
	}
	return !s.hasScripts() && !slices.ContainsFunc(s.manifest.Project.Dependencies, isSDK)
}

// declares reports whether [project] has the dependencies, or leaves them to the build backend.
func (s server) declares() bool {
	return len(s.manifest.Project.Dependencies) > 0 || s.sdkExtra() != "" || slices.Contains(s.manifest.Project.Dynamic, "dependencies")
}

// sdkExtra names the extra that brings the SDK to a library whose server is optional.
func (s server) sdkExtra() string {
	if slices.ContainsFunc(s.manifest.Project.Dependencies, isSDK) {
		return ""
	}
	var extras []string
	for name, requirements := range s.manifest.Project.Extras {
		if slices.ContainsFunc(requirements, isSDK) && !slices.Contains([]string{"dev", "test", "tests"}, name) {
			extras = append(extras, name)
		}
	}
	return project.PickCommand(extras, "mcp", "server", "all")
}

func (s *server) addScript(name, target string) {
	if s.manifest.Project.Scripts == nil {
		s.manifest.Project.Scripts = map[string]string{}
	}
	s.manifest.Project.Scripts[name] = cmp.Or(s.manifest.Project.Scripts[name], target)
}

var pinPattern = regexp.MustCompile(`^(?:c?python[-@]?)?(3\.\d+)`)

func (s server) planVersions(p *deployment.Plan) {
	add := func(source, constraint string) {
		p.Versions = append(p.Versions, constraint)
		p.Explain("%s asks for Python %s", source, constraint)
	}
	if s.Settings.Version != "" {
		add("slipway.toml", "=="+s.Settings.Version+".*")
		return
	}
	if required := strings.TrimSpace(s.manifest.Project.RequiresPython); required != "" {
		if _, err := pep440.NewSpecifiers(required); err != nil {
			p.Explain("requires-python says %q, which is not a version range and is ignored", required)
		} else {
			add("requires-python", required)
		}
	}
	if file := s.Find(".python-version"); file != "" {
		// The file records what the author happened to have. Any release of that line will do.
		if pin := pinPattern.FindStringSubmatch(s.FirstLine(file)); pin != nil {
			p.Prefer = "==" + pin[1] + ".*"
			p.Explain("%s prefers Python %s", file, pin[1])
		} else {
			p.Explain("%s names no Python 3 version and is ignored", file)
		}
	}
}

// normalName is the project's name as lockfiles spell it.
func (s server) normalName() string { return deployment.NormalName(s.manifest.Project.Name) }

// packageFolder returns src, or the folder named after the project, or "".
func (s server) packageFolder() string {
	for _, dir := range []string{"src", strings.ReplaceAll(s.normalName(), "-", "_"), s.manifest.Project.Name} {
		if dir != "" && project.IsDir(s.FS, s.File(dir)) {
			return dir
		}
	}
	return ""
}

func (s server) hasScripts() bool {
	return len(s.manifest.Project.Scripts)+len(s.manifest.Project.GUIScripts) > 0
}

// installsItself reports whether the project is built and installed beside its dependencies.
func (s server) installsItself() bool {
	poetryMode := s.manifest.Tool.Poetry.PackageMode
	notAPackage := s.manifest.Tool.UV["package"] == false || poetryMode != nil && !*poetryMode
	switch {
	case s.Settings.Install != nil || notAPackage:
		return false
	case s.setup != nil:
		return true
	case s.manifest.Project.Name == "":
		return false
	}
	return s.hasScripts() || s.manifest.BuildSystem != nil && s.packageFolder() != ""
}

func (s server) inApp(name string) string { return project.InApp(path.Join(s.Dir, name)) }
