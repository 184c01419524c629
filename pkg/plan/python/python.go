// Package python plans Python servers, which uv installs.
package python

import (
	"path"
	"regexp"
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
		Dynamic        []string
		Scripts        map[string]string
		GUIScripts     map[string]string `toml:"gui-scripts"`
	}
	Tool struct {
		UV     map[string]any
		Poetry struct{ Dependencies map[string]any }
	}
}

// server is a project with what its pyproject.toml says, which is nothing if it has none.
type server struct {
	project.Project
	manifest pyproject
}

var sdkPattern = regexp.MustCompile(`(?im)(^|["'])(fast)?mcp\s*(\[|[<>=~!;]|["']\s*[,\]]|$)`)

// UsesSDK reports whether a pyproject.toml or requirements.txt depends on an MCP SDK.
func UsesSDK(manifest []byte) bool { return sdkPattern.Match(keywords.ReplaceAll(manifest, nil)) }

var keywords = regexp.MustCompile(`(?m)^keywords\s*=\s*\[[^\]]*\]`)

// Plan plans the Python server in a folder.
func Plan(proj project.Project) (deployment.Plan, error) {
	var p deployment.Plan
	s := server{Project: proj}
	if s.Has("pyproject.toml") {
		if err := project.ReadTOML(s.FS, s.File("pyproject.toml"), &s.manifest); err != nil {
			return p, err
		}
		p.Recode = []string{s.File("pyproject.toml")}
	}
	s.planVersions(&p)
	if err := s.planInstall(&p); err != nil {
		return p, err
	}
	s.planBuild(&p)
	p.Dependencies, p.Path = []string{s.File(venv)}, []string{s.File(venv + "/bin")}
	return p, s.planEntries(&p)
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

var separators = regexp.MustCompile(`[-_.]+`)

// normalName is the project's name as lockfiles spell it.
func (s server) normalName() string {
	return separators.ReplaceAllString(strings.ToLower(s.manifest.Project.Name), "-")
}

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
	return s.manifest.BuildSystem != nil && s.manifest.Project.Name != "" && s.Settings.Install == nil &&
		s.manifest.Tool.UV["package"] != false && (s.packageFolder() != "" || s.hasScripts())
}

func (s server) inApp(name string) string { return project.InApp(path.Join(s.Dir, name)) }
