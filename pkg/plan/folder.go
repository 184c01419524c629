package plan

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/plan/python"
)

// searchDepth is how many folders down a server is looked for when the top of the tree is not one.
const searchDepth = 3

// locate finds the server's folder and the settings that apply to it, and says why if it is not the top.
func locate(fsys fs.FS, opts Options) (proj project.Project, reason string, err error) {
	top, err := project.ReadSettings(fsys, ".")
	if err != nil {
		return proj, "", err
	}
	proj = project.Project{FS: fsys, Dir: ".", Name: opts.Name, CommitTime: opts.CommitTime, Settings: top}
	switch {
	case opts.Dir != "":
		proj.Dir = cleanDir(opts.Dir)
		if !project.IsDir(fsys, proj.Dir) {
			return proj, "", &deployment.Failure{Cause: "--dir " + opts.Dir + " is not a folder in the source", Next: suggest(servers(fsys))}
		}
		if proj.Dir != cleanDir(top.Dir) {
			proj.Settings = project.Settings{} // they describe another server
		}
	case top.Dir != "":
		proj.Dir, reason = cleanDir(top.Dir), "slipway.toml sets the folder"
		if !project.IsDir(fsys, proj.Dir) {
			return proj, "", top.Refuse("dir", fmt.Sprintf("is %q, which is not a folder in the source", top.Dir), suggest(servers(fsys)))
		}
	case top.Runtime == "" && top.Start == nil && (len(present(proj)) == 0 || node.NamesNoServer(fsys) || python.IsBareWorkspace(fsys)):
		found := servers(fsys)
		if dir := listedFolder(fsys, found); dir != "" {
			proj.Dir, reason = dir, "server.json names "+dir
			break
		}
		if real := slices.DeleteFunc(slices.Clone(found), sampleFolder.MatchString); len(real) == 1 && len(found) > 1 {
			proj.Dir, reason = real[0], real[0]+" is the only folder that depends on an MCP SDK, but for examples and tests"
			break
		}
		if len(found) > 1 {
			return proj, "", &deployment.Failure{Cause: "the source holds several servers", Next: suggest(found)}
		}
		if len(found) == 1 {
			proj.Dir, reason = found[0], found[0]+" is the only folder that depends on an MCP SDK"
		}
	}
	if proj.Dir != "." && proj.Has("slipway.toml") {
		proj.Settings, err = project.ReadSettings(fsys, proj.Dir)
		if err == nil && cleanDir(proj.Settings.Dir) != "." {
			err = proj.Settings.Refuse("dir", "is read only from the slipway.toml at the top of the source", "remove it here")
		}
	}
	return proj, reason, err
}

var sampleFolder = regexp.MustCompile(`(^|/)(examples?|samples?|templates?|tests?|fixtures|e2e|docs)(/|$)`)

func cleanDir(dir string) string {
	return path.Clean(strings.TrimLeft(strings.ReplaceAll(dir, `\`, "/"), "/"))
}

func suggest(dirs []string) string {
	const most = 20
	if len(dirs) == 0 {
		return "name the server's folder, from the top of the source"
	}
	if len(dirs) > most {
		dirs = append(dirs[:most:most], fmt.Sprintf("and %d more", len(dirs)-most))
	}
	return "pass --dir, or set dir in slipway.toml, with one of: " + strings.Join(dirs, ", ")
}

// servers lists the folders below the top whose manifest depends on an MCP SDK.
func servers(fsys fs.FS) []string {
	var found []string
	_ = fs.WalkDir(fsys, ".", func(dir string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() || dir == "." {
			return nil //nolint:nilerr // a folder that cannot be read is no candidate
		}
		if strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules" || strings.Count(dir, "/") >= searchDepth {
			return fs.SkipDir
		}
		proj := project.Project{FS: fsys, Dir: dir}
		if slices.ContainsFunc(runtimes(), func(rt runtime) bool { return rt.dependsOnSDK(proj) }) {
			found = append(found, dir)
			return fs.SkipDir
		}
		return nil
	})
	return found
}

func (rt runtime) dependsOnSDK(proj project.Project) bool {
	return rt.isInline(proj) || slices.ContainsFunc(rt.manifests, func(name string) bool {
		text, err := project.Read(proj.FS, proj.File(name), project.MaxManifest)
		return err == nil && rt.usesSDK(text)
	})
}

// isInline reports whether the server needs no manifest, as its own file lists its dependencies.
func (rt runtime) isInline(proj project.Project) bool {
	return rt.name == "python" && python.HasInlineScript(proj)
}

// present lists the runtimes that have a manifest in the server's folder.
func present(proj project.Project) []runtime {
	return slices.DeleteFunc(runtimes(), func(rt runtime) bool { return !slices.ContainsFunc(rt.manifests, proj.Has) && !rt.isInline(proj) })
}

func chooseRuntime(proj project.Project) (runtime, error) {
	var names, manifests []string
	for _, rt := range runtimes() {
		if rt.name == proj.Settings.Runtime {
			return rt, nil
		}
		names, manifests = append(names, rt.name), append(manifests, rt.manifests...)
	}
	if proj.Settings.Runtime != "" {
		return runtime{}, proj.Settings.Refuse("runtime", fmt.Sprintf("is %q", proj.Settings.Runtime), "use "+strings.Join(names, " or "))
	}
	candidates := present(proj)
	if i := slices.IndexFunc(candidates, func(rt runtime) bool { return rt.dependsOnSDK(proj) }); i >= 0 {
		return candidates[i], nil
	}
	if len(candidates) > 0 {
		return candidates[0], nil
	}
	if proj.Find("go.mod") != "" {
		proj.Settings.Runtime = "go" // the folder is a package of a module above it
		return chooseRuntime(proj)
	}
	where := "at the top of the source"
	if proj.Dir != "." {
		where = "in " + proj.Dir
	}
	return runtime{}, &deployment.Failure{
		Cause: fmt.Sprintf("no server %s: found none of %s", where, strings.Join(manifests, ", ")),
		Next:  "pass --dir with the server's folder, or set runtime and start in slipway.toml",
	}
}
