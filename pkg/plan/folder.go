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
	case top.Runtime == "" && top.Start == nil && !topIsServer(proj):
		proj.Dir, reason, err = searchFolder(fsys)
		if err != nil {
			return proj, "", err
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

func topIsServer(top project.Project) bool {
	return len(present(top)) > 0 && !node.NamesNoServer(top.FS) && !python.IsBareWorkspace(top.FS)
}

// searchFolder looks for the server below the top. If there is none, the top it is.
func searchFolder(fsys fs.FS) (dir, reason string, err error) {
	found := servers(fsys)
	if dir := listedFolder(fsys, found); dir != "" {
		return dir, "server.json names " + dir, nil
	}
	notSamples := slices.DeleteFunc(slices.Clone(found), sampleFolder.MatchString)
	switch {
	case len(found) == 0:
		return ".", "", nil
	case len(found) == 1:
		return found[0], found[0] + " is the only folder that depends on an MCP SDK", nil
	case len(notSamples) == 1:
		return notSamples[0], notSamples[0] + " is the only folder that depends on an MCP SDK, but for examples and tests", nil
	}
	return "", "", &deployment.Failure{Cause: "the source holds several servers", Next: suggest(found)}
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
