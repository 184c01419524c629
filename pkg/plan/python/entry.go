package python

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

func (s server) planEntries(p *deployment.Plan) error {
	if s.Settings.Start != nil {
		p.Entries = s.command("start in slipway.toml", s.Settings.Start)
		if p.Entries == nil {
			return s.Settings.Refuse("start", "must run a file, a module or an installed script",
				`write it as in "python server.py": servers are not started through uv, uvx or a shell`)
		}
		return nil
	}
	p.Entries = slices.Concat(
		s.scripts("[project.scripts]", s.manifest.Project.Scripts),
		s.scripts("[project.gui-scripts]", s.manifest.Project.GUIScripts),
	)
	if s.inline != "" {
		p.Entries = append(p.Entries, s.file("the script that lists its dependencies", s.inline))
	}
	for _, file := range usualNames() {
		if !placeholder.Match(s.source(file)) {
			p.Entries = append(p.Entries, s.file("a usual name", file))
		}
	}
	p.Entries = append(p.Entries, s.hinted()...)
	if mains := slices.Concat(s.glob("src/*/__main__.py"), s.glob("*/__main__.py")); len(mains) == 1 {
		p.Entries = append(p.Entries, s.entry("the package's __main__", mains[0], "-m", path.Base(path.Dir(mains[0]))))
	}
	if file := s.onlySDKFile(); file != "" {
		p.Entries = append(p.Entries, s.file("the only file that imports an MCP SDK", file))
	}
	return nil
}

func usualNames() []string {
	return []string{"__main__.py", "src/__main__.py", "server.py", "main.py", "app.py", "run.py"}
}

// entry runs the venv's Python with args, provided that file exists.
func (s server) entry(reason, file string, args ...string) deployment.Entry {
	e := deployment.Entry{File: s.File(file), Reason: reason, Args: append([]string{s.inApp(venv + "/bin/python")}, args...)}
	var search []string
	if s.installsItself() {
		search = append(search, s.inApp(Site))
	}
	if !strings.HasPrefix(file, Site+"/") {
		search = append(search, s.inApp("."))
		if project.IsDir(s.FS, s.File("src")) {
			search = append(search, s.inApp("src"))
		}
	}
	e.Env = []string{"PYTHONPATH=" + strings.Join(search, ":")}
	return e
}

// file runs a source file. One inside a package runs as a module, so that its relative imports work.
func (s server) file(reason, file string, args ...string) deployment.Entry {
	text, module := s.source(file), ""
	if path.Dir(file) != "." && relativeImport.Match(text) {
		module = strings.TrimSuffix(path.Clean(file), ".py")
		if !s.Has("src/__init__.py") && path.Dir(file) != "src" {
			module = strings.TrimPrefix(module, "src/")
		}
		module = strings.ReplaceAll(module, "/", ".")
	}
	// A file written for `mcp run` or `fastmcp run` defines a server, and leaves it to that command to run it.
	switch object := serverObject.FindSubmatch(text); {
	case object != nil && !runsItself.Match(text):
		stem := strings.TrimSuffix(path.Base(file), ".py")
		load := fmt.Sprintf("sys.path[0] = %q; import importlib; module = importlib.import_module(%q)", s.inApp(path.Dir(file)), stem)
		if module != "" {
			load = fmt.Sprintf("import importlib; module = importlib.import_module(%q)", module)
		}
		call := fmt.Sprintf("import sys; %s; module.%s.run()", load, object[1])
		return s.entry(reason+", whose server is run for it", file, append([]string{"-c", call}, args...)...)
	case module != "":
		return s.entry(reason, file, append([]string{"-m", module}, args...)...)
	}
	return s.entry(reason, file, append([]string{s.inApp(file)}, args...)...)
}

var (
	relativeImport = regexp.MustCompile(`(?m)^\s*from \.`)
	sdkImport      = regexp.MustCompile(`(?m)^\s*((from|import) (mcp\.server|fastmcp)\b|from mcp import .*\b(server|Server)\b)`)
	serverObject   = regexp.MustCompile(`(?m)^(\w+)\s*(?::[^=\n]+)?=\s*(?:\w+\.)*(?:FastMCP|MCPServer)(?:\.from_\w+)?\(`)
	runsItself     = regexp.MustCompile(`(?m)^if .*__main__|^(\w+\.run\w*|main)\(`)
	// placeholder is the main.py that uv init leaves.
	placeholder = regexp.MustCompile(`^def main\(\):\s+print\("Hello from [^"]*"\)\s+if __name__ == "__main__":\s+main\(\)\s*$`)
	reference   = regexp.MustCompile(`^([\w.]+)\s*:\s*(\w+)([\w.]*)`)
	interpreter = regexp.MustCompile(`^python[\d.]*$`)
)

// scripts gives the installed script that is the server and, should it not be installed, a call of its function.
func (s server) scripts(table string, scripts map[string]string) []deployment.Entry {
	names := slices.Sorted(maps.Keys(scripts))
	if len(names) == 0 {
		return nil
	}
	name := project.PickCommand(names, s.manifest.Project.Name, s.normalName(), s.Name)
	if name == "" {
		name = names[0]
	}
	return s.namedScript(name+" in "+table, name, scripts[name])
}

func (s server) namedScript(reason, name, target string, args ...string) []deployment.Entry {
	var entries []deployment.Entry
	if file := path.Join(Site, "bin", name); s.installsItself() {
		entries = append(entries, s.entry(reason, file, append([]string{s.inApp(file)}, args...)...))
	}
	if ref := reference.FindStringSubmatch(target); ref != nil {
		call := fmt.Sprintf("import sys; from %s import %s; sys.exit(%s%s())", ref[1], ref[2], ref[2], ref[3])
		if file := s.moduleFile(ref[1], "__init__.py"); file != "" {
			entries = append(entries, s.entry("the function of "+reason, file, append([]string{"-c", call}, args...)...))
		}
	}
	return entries
}

// moduleFile finds a module in the source. For a package it gives the file of this name in it.
func (s server) moduleFile(module, inPackage string) string {
	base := strings.ReplaceAll(module, ".", "/")
	for _, file := range []string{base + ".py", path.Join(base, inPackage), "src/" + base + ".py", path.Join("src", base, inPackage)} {
		if s.Has(file) {
			return file
		}
	}
	return ""
}

// command reads `python FILE`, `python -m MODULE`, `FILE` or `SCRIPT`, each with arguments. For anything else it returns nil.
func (s server) command(reason string, words []string) []deployment.Entry {
	first := words[0]
	if interpreter.MatchString(first) {
		words = slices.DeleteFunc(slices.Clone(words[1:]), func(w string) bool { return w == "-u" })
		if len(words) == 0 {
			return nil
		}
	}
	switch name, args := words[0], words[1:]; {
	case name == "-m" && len(args) > 0:
		// A module that is not in the source is a dependency's, which only starting it can find.
		file := s.moduleFile(args[0], "__main__.py")
		if file == "" {
			file = venv + "/pyvenv.cfg"
		}
		return []deployment.Entry{s.entry(reason, file, words...)}
	case strings.HasSuffix(name, ".py"):
		return []deployment.Entry{s.file(reason, name, args...)}
	case name != first || strings.ContainsAny(name, "/=") || slices.Contains([]string{"uv", "uvx", "pipx", "poetry", "npx", "npm", "sh", "bash"}, name):
		return nil
	case s.manifest.Project.Scripts[name] != "":
		return s.namedScript(reason, name, s.manifest.Project.Scripts[name], args...)
	default:
		file := path.Join(venv, "bin", name)
		return []deployment.Entry{s.entry(reason, file, append([]string{s.inApp(file)}, args...)...)}
	}
}

// glob matches in the server's folder, and leaves out tests and hidden folders.
func (s server) glob(pattern string) []string {
	folder, err := fs.Sub(s.FS, s.Dir)
	if err != nil {
		return nil
	}
	files, _ := fs.Glob(folder, pattern)
	return slices.DeleteFunc(files, func(file string) bool {
		return strings.HasPrefix(file, ".") || strings.HasPrefix(file, "test") || strings.HasPrefix(path.Base(file), "test_")
	})
}

func (s server) source(file string) []byte {
	text, _ := project.Read(s.FS, s.File(file), project.MaxManifest)
	return text
}

// maxSearched bounds the files that are read in search of the server.
const maxSearched = 200

// sources lists the Python files that lie where a server's main file may.
func (s server) sources() []string {
	return slices.Concat(s.glob("*.py"), s.glob("*/*.py"), s.glob("src/*/*.py"))
}

func (s server) onlySDKFile() string {
	files := s.sources()
	if len(files) > maxSearched {
		return ""
	}
	files = slices.DeleteFunc(files, func(file string) bool { return !sdkImport.Match(s.source(file)) })
	if len(files) > 1 {
		// The others only add tools to it.
		files = slices.DeleteFunc(files, func(file string) bool { return !serverObject.Match(s.source(file)) })
	}
	if len(files) != 1 {
		return ""
	}
	return files[0]
}
