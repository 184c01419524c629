// Package published plans a package of a registry, as a tiny project that depends on it. The runtimes' planners
// install that like any other, and the package's command is looked up afterwards.
package published

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// Project returns the files of the project that depends on a source. Its start is replaced by Adapt.
func Project(s deployment.Source) map[string]string {
	if s.Kind == deployment.PyPI {
		requirements := append([]string{s.Requirement()}, strings.Fields(s.With)...)
		return map[string]string{"requirements.txt": strings.Join(requirements, "\n") + "\n", "slipway.toml": `start = "server"`}
	}
	version := s.Version
	if version == "" {
		version = "latest"
	}
	manifest, _ := json.Marshal(map[string]any{"private": true, "dependencies": map[string]string{s.Package: version}})
	return map[string]string{"package.json": string(manifest), "slipway.toml": `start = "node node_modules/server.js"`}
}

// Adapt turns the plan of that project into the plan of the package.
func Adapt(p *deployment.Plan, s deployment.Source) {
	p.Package = &deployment.Package{Name: s.Package, Command: s.Command}
	p.Reinstall = "the registry may have a newer version"
	p.Reasons = []string{s.Requirement() + " is installed once, and the release keeps the version that this finds"}
	p.Entries = p.Entries[:1]
	p.Entries[0].File, p.Entries[0].Reason = strings.TrimSpace("the command "+s.Command)+" of "+s.Package, "looked up after the install"
	if s.Kind == deployment.NPM {
		p.Path = append(p.Path, "node_modules/.bin")
	}
}

// installed is a package as its installer left it.
type installed struct {
	version  string
	commands map[string]string // their files, by name
}

// Resolve returns the entry of a package that has been installed.
func Resolve(fsys fs.FS, p deployment.Plan) (deployment.Entry, error) {
	read := readNode
	if p.Runtime == "python" {
		read = readPython
	}
	in, err := read(fsys, *p.Package)
	if err != nil {
		return deployment.Entry{}, err
	}
	name, err := in.choose(*p.Package)
	if err != nil {
		return deployment.Entry{}, err
	}
	e := p.Entries[0]
	e.File, e.Version = in.commands[name], fmt.Sprintf("%.64s", in.version)
	e.Reason = fmt.Sprintf("the command %s of %s %s", name, p.Package.Name, e.Version)
	if !project.IsFile(fsys, e.File) {
		return e, &deployment.Failure{Cause: e.Reason + " is " + e.File + ", which was published without it", Next: "deploy another version, or the package's repository"}
	}
	if e.Args = []string{e.Args[0], project.InApp(e.File)}; runsAlone(fsys, e.File) {
		e.Args = e.Args[1:]
	}
	return e, nil
}

func (in installed) choose(pkg deployment.Package) (string, error) {
	names := slices.Sorted(maps.Keys(in.commands))
	name, problem := pkg.Command, "has no command "+pkg.Command
	if name == "" {
		base := pkg.Name[strings.LastIndex(pkg.Name, "/")+1:]
		name, problem = project.PickCommand(names, base, deployment.NormalName(base)), "has several commands"
		if len(slices.Compact(slices.Collect(maps.Values(in.commands)))) == 1 { // one file by several names
			name = names[0]
		}
	}
	switch _, has := in.commands[name]; {
	case has:
		return name, nil
	case len(names) == 0:
		return "", &deployment.Failure{Cause: pkg.Name + " " + in.version + " has no command, so it may be a library", Next: "check the name, or deploy the package's repository"}
	}
	return "", &deployment.Failure{Cause: pkg.Name + " " + in.version + " " + problem, Next: fmt.Sprintf("choose one with --command: %.500s", strings.Join(names, ", "))}
}

// A machine's program or a shell's script. uv's Python scripts begin as one of those, with a string as their second line.
var alone = regexp.MustCompile(`^(\x7fELF|#!.*\b(ba)?sh\b.*\n[^'])`)

func runsAlone(fsys fs.FS, name string) bool {
	f, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 256))
	return alone.Match(start)
}
