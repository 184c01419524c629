package python

import "github.com/slipway-mcp/slipway/pkg/deployment"

import _ "embed"

//go:embed compile.py
var compileProgram string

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

// compile makes bytecode now, as a release is read-only. A server runs without it, only slower to start.
func (s server) compile(name string, folders ...string) deployment.Step {
	args := append([]string{deployment.RuntimePath, "-I", "-S", "-W", "ignore", "-c", compileProgram}, folders...)
	return deployment.Step{Name: name, Args: args, Dir: s.Dir, Optional: true, Offline: true}
}
