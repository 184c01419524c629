// Package published plans a package of a registry, as a tiny project that depends on it. The runtimes' planners
// install that like any other, and the package's command is looked up afterwards.
package published

import (
	"cmp"
	"encoding/json"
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

// Project returns the files of the project that depends on a source. Its start is replaced by Adapt.
func Project(s deployment.Source) map[string]string {
	if s.Kind == deployment.PyPI {
		requirements := append([]string{s.Requirement()}, strings.Fields(s.With)...)
		return map[string]string{"requirements.txt": strings.Join(requirements, "\n") + "\n", "slipway.toml": `start = "server"`}
	}
	version := cmp.Or(s.Version, "latest")
	manifest, _ := json.Marshal(map[string]any{"private": true, "dependencies": map[string]string{s.Package: version}})
	return map[string]string{"package.json": string(manifest), "slipway.toml": `start = "node node_modules/server.js"`}
}

// Adapt turns the plan of that project into the plan of the package.
func Adapt(p *deployment.Plan, s deployment.Source) {
	p.Package = &deployment.Package{Name: s.Package, Command: s.Command}
	p.Reinstall = "the registry may have a newer version"
	p.Reasons = []string{s.Requirement() + " is installed once, and the release keeps the version that this finds"}
	p.Entries = p.Entries[:1]
	p.Entries[0].File = strings.TrimSpace("the command "+s.Command) + " of " + s.Package
	p.Entries[0].Reason = "looked up after the install"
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
	e.File = in.commands[name]
	e.Version = fmt.Sprintf("%.64s", in.version)
	e.Reason = fmt.Sprintf("the command %s of %s %s", name, p.Package.Name, e.Version)
	if !project.IsFile(fsys, e.File) {
		return e, &deployment.Failure{
			Cause: e.Reason + " is " + e.File + ", which was published without it",
			Next:  "deploy another version, or the package's repository",
		}
	}
	if runsAlone.Match(project.Head(fsys, e.File, 256)) {
		e.Args = []string{project.InApp(e.File)}
	} else {
		e.Args = []string{e.Args[0], project.InApp(e.File)}
	}
	return e, nil
}

// choose returns the name of the command that is the server.
func (in installed) choose(pkg deployment.Package) (string, error) {
	names := slices.Sorted(maps.Keys(in.commands))
	files := slices.Compact(slices.Sorted(maps.Values(in.commands)))
	refuse := func(problem, next string) (string, error) {
		return "", &deployment.Failure{Cause: pkg.Name + " " + in.version + " " + problem, Next: next}
	}
	chooseOne := fmt.Sprintf("choose one with --command: %.500s", strings.Join(names, ", "))
	switch {
	case len(names) == 0:
		return refuse("has no command, so it may be a library", "check the name, or deploy the package's repository")
	case pkg.Command != "" && !slices.Contains(names, pkg.Command):
		return refuse("has no command "+pkg.Command, chooseOne)
	case pkg.Command != "":
		return pkg.Command, nil
	case len(files) == 1: // perhaps by several names
		return names[0], nil
	}
	base := path.Base(pkg.Name)
	if name := project.PickCommand(names, base, deployment.NormalName(base)); name != "" {
		return name, nil
	}
	return refuse("has several commands", chooseOne)
}

// runsAlone matches a binary or a shell script, but not uv's Python scripts: those begin as shell, with a quote on line 2.
var runsAlone = regexp.MustCompile(`^(\x7fELF|#!.*\b(ba)?sh\b.*\n[^'])`)
