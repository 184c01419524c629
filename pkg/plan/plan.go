// Package plan turns a source tree into a deployment.Plan. It reads files and runs nothing.
package plan

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/plan/published"
	"github.com/slipway-mcp/slipway/pkg/plan/python"
	"github.com/slipway-mcp/slipway/pkg/plan/script"
)

// Options is what Detect needs to know beyond the files.
type Options struct {
	Dir        string    // the server's folder; "" leaves it to slipway.toml and detection
	Name       string    // the server's name, which picks among several commands
	Command    string    // the bin or console script that the user chose, if any
	CommitTime time.Time // unlocked Python dependencies are resolved as of this time, unless it is zero
}

// Detect works out how to install, build and start the server in a tree, and checks the scripts that would run.
// fsys must not follow links out of the tree: use an os.Root.
func Detect(fsys fs.FS, opts Options) (deployment.Plan, error) {
	tree := &boundedTree{FS: fsys}
	p, err := detect(tree, opts)
	if tree.err() != nil { // planners take what they cannot read for absent
		return deployment.Plan{}, tree.err()
	}
	return p, err
}

func detect(fsys fs.FS, opts Options) (deployment.Plan, error) {
	proj, reason, err := locate(fsys, opts)
	if err != nil {
		return deployment.Plan{}, err
	}
	rt, err := chooseRuntime(proj)
	if err != nil {
		return deployment.Plan{}, err
	}
	if opts.Command != "" && rt.name == "python" {
		proj.Settings.Start = []string{opts.Command}
	} else if opts.Command != "" {
		proj.Name = opts.Command
	}
	p, err := rt.plan(proj)
	if err != nil {
		return deployment.Plan{}, err
	}
	if reason != "" {
		p.Reasons = slices.Insert(p.Reasons, 0, reason)
	}
	p.Runtime = rt.name
	p.Dir = proj.Dir
	copySettings(&p, proj)
	listArguments(&p, proj)
	p.Inputs = slices.Compact(slices.Sorted(slices.Values(p.Inputs)))
	p.Entries = distinct(p.Entries)
	if !canGainEntry(p) {
		if _, err := Resolve(fsys, p); err != nil {
			return deployment.Plan{}, err
		}
	}
	if err := Check(fsys, p); err != nil {
		return deployment.Plan{}, err
	}
	return p, nil
}

// copySettings gives a plan the keys of slipway.toml that mean the same for every runtime.
func copySettings(p *deployment.Plan, proj project.Project) {
	s := proj.Settings
	p.Args = s.Args
	p.Transport = s.Transport
	p.Watch = s.Watch
	p.Programs = s.Programs
	p.RequiredEnv = s.RequiredEnv
	for _, dir := range s.Writable {
		p.Writable = append(p.Writable, proj.File(dir))
	}
}

// Check refuses a plan whose scripts, or those that they call, reach for the network or for secrets.
func Check(fsys fs.FS, p deployment.Plan) error {
	return checkSteps(fsys, slices.Concat(p.Install, p.Build))
}

func checkSteps(fsys fs.FS, steps []deployment.Step) error {
	for _, step := range steps {
		if step.Script != "" {
			if err := script.Check(fsys, step.Dir, step.Script); err != nil {
				if refusal, ok := errors.AsType[*deployment.Failure](err); ok {
					refusal.Cause = step.Name + ": " + refusal.Cause
				}
				return err
			}
		}
		if err := checkSteps(fsys, step.Fallbacks); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns the first of the plan's entries that exists in the built tree.
func Resolve(fsys fs.FS, p deployment.Plan) (deployment.Entry, error) {
	if p.Package != nil {
		return published.Resolve(fsys, p)
	}
	var tried []string
	for _, entry := range p.Entries {
		if project.IsFile(fsys, entry.File) {
			return entry, nil
		}
		tried = append(tried, entry.File)
	}
	return deployment.Entry{}, &deployment.Failure{
		Cause: "no entry point: tried " + strings.Join(tried, ", "),
		Next:  "set start in " + path.Join(p.Dir, "slipway.toml"),
	}
}

// canGainEntry reports whether an entry that is missing now could appear later: made by a script, or installed.
func canGainEntry(p deployment.Plan) bool {
	for _, step := range slices.Concat(p.Install, p.Build) {
		if step.Script != "" {
			return true
		}
	}
	installed := append([]string{path.Join(p.Dir, python.Site), deployment.Scratch}, p.Dependencies...)
	for _, entry := range p.Entries {
		if slices.ContainsFunc(installed, func(dir string) bool { return strings.HasPrefix(entry.File, dir+"/") }) {
			return true
		}
	}
	return false
}

// distinct keeps the first entry for each file.
func distinct(entries []deployment.Entry) []deployment.Entry {
	seen := map[string]bool{}
	return slices.DeleteFunc(entries, func(e deployment.Entry) bool {
		repeated := seen[e.File]
		seen[e.File] = true
		return repeated
	})
}
