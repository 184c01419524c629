// Package golang plans Go servers, which are compiled to one static program.
package golang

import (
	"errors"
	"fmt"
	"go/version"
	"path"
	"regexp"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const (
	// Compiled is the compiler's cache. Its entries are named by their inputs, so an old one is never wrong.
	Compiled = deployment.Cache + "/compiled"

	program = deployment.Scratch + "/bin/server"
)

var sdkPattern = regexp.MustCompile(`(?m)^(require)?\s+\S+/(modelcontextprotocol/go-sdk|mcp-go|mcp-golang|go-mcp)(/v\d+)? v\S+\s*$`)

// UsesSDK reports whether a go.mod depends directly on an MCP SDK.
func UsesSDK(manifest []byte) bool { return sdkPattern.Match(manifest) }

// server is a project with the module that it lies in.
type server struct {
	project.Project
	module string // its path
	work   string // the value of GOWORK
}

// Plan plans the Go server in a folder.
func Plan(proj project.Project) (deployment.Plan, error) {
	var p deployment.Plan
	s := server{Project: proj, work: "off"}
	if s.Settings.Installer != "" {
		return p, s.Settings.Refuse("installer", "is not for a Go server", "remove it")
	}
	if err := s.readModule(&p); err != nil {
		return p, err
	}
	if v := s.Settings.Version; v != "" {
		p.Versions = append(p.Versions, "=="+v+".*")
		p.Explain("slipway.toml asks for Go %s", v)
	}
	main, entry, err := s.planEntry(&p)
	if err != nil {
		return p, err
	}
	p.Entries = []deployment.Entry{entry}

	p.Install = s.overridden(&p, "install", s.Settings.Install, s.download(main))
	p.Build = s.overridden(&p, "build", s.Settings.Build)
	if entry.File == program {
		// Dependencies are nearly all of a first build, and can be more than one step's limits allow. Errors wait for the build.
		ahead := s.compiler("compiling packages", "list", "-e", "-deps", "-export", "-f", "{{if false}}{{end}}", main)
		ahead.HeadStart = true
		p.Install = append(p.Install, ahead)
		p.Build = append(p.Build, s.compiler("go build", "build", "-ldflags=-s -w", "-o", project.InApp(program), main))
	}
	return p, nil
}

// download fetches only the modules that main imports, by listing its packages and printing none. If Go then
// advises `go mod` or `go get`, it is run again with leave to mend go.mod and go.sum.
func (s server) download(main string) deployment.Step {
	step := s.tool("downloading modules", "list", "-deps", "-f", "{{if false}}{{end}}", main)
	step.Trusted = true
	mending := step
	mending.Args = slices.Insert(slices.Clone(step.Args), 2, "-mod=mod")
	for _, advice := range []string{"go mod ", "go get "} {
		mending.When = advice
		step.Fallbacks = append(step.Fallbacks, mending)
	}
	return step
}

// compiler leaves out debugging information, which is a tenth of its work. Stack traces do not need it.
func (s server) compiler(name, verb string, args ...string) deployment.Step {
	step := s.tool(name, append([]string{verb, "-gcflags=all=-dwarf=false"}, args...)...)
	step.Env = append(step.Env, "GOPROXY=off")
	return step
}

// readModule reads go.mod, and the go.work that lists it.
func (s *server) readModule(p *deployment.Plan) error {
	file := s.Find("go.mod")
	if file == "" {
		return &deployment.Failure{Cause: "there is no " + s.File("go.mod"), Next: "run go mod init, and commit the file"}
	}
	text, err := project.Read(s.FS, file, project.MaxManifest)
	if err != nil {
		return err
	}
	// Lax, because a newer Go may know directives that this parser does not.
	mod, err := modfile.ParseLax(file, text, nil)
	if err != nil {
		return broken(err)
	}
	if mod.Module == nil {
		return broken(errors.New(file + ":1: there is no module line"))
	}
	s.module = mod.Module.Mod.Path
	p.Recode = []string{file}
	require(p, file, mod.Go)
	if sums := path.Join(path.Dir(file), "go.sum"); project.IsFile(s.FS, sums) {
		p.Recode = append(p.Recode, sums)
	}

	workFile := s.Find("go.work")
	if workFile == "" {
		return nil
	}
	if text, err = project.Read(s.FS, workFile, project.MaxManifest); err != nil {
		return err
	}
	work, err := modfile.ParseWork(workFile, text, nil)
	if err != nil {
		return broken(err)
	}
	if slices.ContainsFunc(work.Use, func(u *modfile.Use) bool { return path.Join(path.Dir(workFile), u.Path) == path.Dir(file) }) {
		s.work = project.InApp(workFile)
		p.Recode = append(p.Recode, workFile)
		require(p, workFile, work.Go)
	}
	return nil
}

func require(p *deployment.Plan, file string, directive *modfile.Go) {
	if directive != nil && version.IsValid("go"+directive.Version) {
		p.Versions = append(p.Versions, ">="+directive.Version)
		p.Explain("%s asks for Go %s or newer", file, directive.Version)
	}
}

func broken(err error) error {
	if all, ok := errors.AsType[modfile.ErrorList](err); ok {
		err = fmt.Errorf("%s:%d: %w", all[0].Filename, all[0].Pos.Line, all[0].Err)
	}
	return &deployment.Failure{Cause: err.Error(), Next: "correct the file, then deploy again"}
}

// overridden returns the command that slipway.toml sets for a phase, or else the usual steps.
func (s server) overridden(p *deployment.Plan, key string, script *string, usual ...deployment.Step) []deployment.Step {
	if script == nil {
		return usual
	}
	p.Explain("slipway.toml sets the %s command", key)
	if *script == "" {
		return nil
	}
	return []deployment.Step{{Name: key + " in slipway.toml", Script: *script, Dir: s.Dir, Env: s.env()}}
}

func (s server) tool(name string, args ...string) deployment.Step {
	return deployment.Step{Name: name, Args: append([]string{deployment.RuntimePath}, args...), Dir: s.Dir, Env: s.env()}
}

func (s server) env() []string {
	return []string{
		"CGO_ENABLED=0", "GOTOOLCHAIN=local", "GOWORK=" + s.work, "GOFLAGS=-trimpath -buildvcs=false -modcacherw",
		"GOMODCACHE=" + project.InApp(deployment.Cache+"/modules"), "GOCACHE=" + project.InApp(Compiled),
		// The compiler otherwise spends much of its time collecting garbage.
		"GOGC=400", "GOMEMLIMIT=768MiB",
	}
}
