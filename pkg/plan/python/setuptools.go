package python

import (
	"cmp"
	"regexp"
	"slices"
)

var (
	callsSetup     = regexp.MustCompile(`(?m)^\s*(from|import) (setuptools|distutils)\b`)
	consoleScript  = regexp.MustCompile(`(?m)(?:^|["'=])\s*([\w.-]+)\s*=\s*([\w.]+:[\w.]+)`)
	pythonRequires = regexp.MustCompile(`python_requires\s*=\s*["']?([<>=~!][^"'\r\n]*)`)
	consoleScripts = regexp.MustCompile(`(?s)console_scripts.*`)
)

// adoptSetup reads what can be seen in setup.py and setup.cfg without running them. Many a setup.py is only a script
// that sets up its author's editor, and is passed over.
func (s *server) adoptSetup() {
	script, config := s.source("setup.py"), s.source("setup.cfg")
	if !callsSetup.Match(script) {
		script = nil
		if !consoleScripts.Match(config) && !installRequires.Match(config) {
			return
		}
	}
	if s.manifest.Project.Name != "" && len(s.manifest.Project.Dynamic) == 0 {
		return
	}
	s.setup = slices.Concat(script, []byte("\n"), config)
	for _, match := range consoleScript.FindAllSubmatch(consoleScripts.Find(s.setup), -1) {
		s.addScript(string(match[1]), string(match[2]))
	}
	if match := pythonRequires.FindSubmatch(s.setup); match != nil {
		s.manifest.Project.RequiresPython = cmp.Or(s.manifest.Project.RequiresPython, string(match[1]))
	}
}

var installRequires = regexp.MustCompile(`\binstall_requires\b`)

// setupFile names the file through which uv asks setuptools for the dependencies.
func (s server) setupFile() string {
	if s.Has("setup.py") {
		return "setup.py"
	}
	return "setup.cfg"
}
