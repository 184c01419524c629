package node

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// memberDirs expands the manifest's workspaces.
func (m *manifest) memberDirs(fsys fs.FS) []string {
	patterns, _ := m.Workspaces.([]any)
	if nested, ok := m.Workspaces.(map[string]any); ok {
		patterns, _ = nested["packages"].([]any)
	}
	dirs := map[string]bool{}
	for _, item := range patterns {
		pattern, _ := item.(string)
		pattern, exclude := strings.CutPrefix(pattern, "!")
		// fs.Glob has no "**"; members are rarely more than three folders down.
		for _, stars := range []string{"*", "*/*", "*/*/*"} {
			files, _ := fs.Glob(fsys, path.Join(m.dir, strings.Replace(pattern, "**", stars, 1), "package.json"))
			for _, file := range files {
				dirs[path.Dir(file)] = !exclude && !strings.Contains(file, modules+"/") && file != m.file()
			}
			if !strings.Contains(pattern, "**") {
				break
			}
		}
	}
	maps.DeleteFunc(dirs, func(_ string, member bool) bool { return !member })
	return slices.Sorted(maps.Keys(dirs))
}

// NamesNoServer reports whether the package at the top of a tree only gathers members, or tools for the repository.
func NamesNoServer(fsys fs.FS) bool {
	m, err := readProject(fsys, ".")
	if err != nil || m.Bin != nil {
		return false
	}
	proj := project.Project{FS: fsys, Dir: "."}
	main, _ := m.Main.(string)
	// `npm init` writes a main whether or not there is one.
	empty := len(m.Dependencies) == 0 && !proj.Has(main)
	if m.Workspaces != nil {
		return empty || main == "" && m.script("start") == ""
	}
	signs := slices.Concat(usualEntries(), usualSources(), []string{"pyproject.toml", "requirements.txt", "go.mod"})
	return empty && m.script("start") == "" && m.script("build") == "" && !slices.ContainsFunc(signs, proj.Has)
}

// workspace is the package where the install runs, its members, and which of these is the server.
type workspace struct {
	root, server *manifest
	members      []*manifest
}

func readWorkspace(proj project.Project) (workspace, error) {
	server := &manifest{dir: proj.Dir}
	if proj.Has("package.json") {
		var err error
		if server, err = readProject(proj.FS, proj.Dir); err != nil {
			return workspace{}, err
		}
	}
	w := workspace{root: server, server: server}
	for _, dir := range proj.Folders()[1:] {
		if m, err := readProject(proj.FS, dir); err == nil && slices.Contains(m.memberDirs(proj.FS), proj.Dir) {
			w.root = m
			break
		}
	}
	for _, dir := range w.root.memberDirs(proj.FS) {
		m := server
		if dir != proj.Dir {
			var err error
			if m, err = readManifest(proj.FS, dir); err != nil {
				return workspace{}, err
			}
		}
		w.members = append(w.members, m)
	}
	return w, nil
}

// linked lists the folders outside the workspace that the server names as dependencies.
func (w workspace) linked(fsys fs.FS) []*manifest {
	var found []*manifest
	for _, spec := range slices.Sorted(maps.Values(w.server.specs(true))) {
		if !linkSpec.MatchString(spec) {
			continue
		}
		dir := path.Join(w.server.dir, strings.TrimPrefix(strings.TrimPrefix(spec, "file:"), "link:"))
		known := slices.ContainsFunc(slices.Concat(w.members, found, []*manifest{w.root}), func(m *manifest) bool { return m.dir == dir })
		if m, err := readManifest(fsys, dir); err == nil && !known {
			found = append(found, m)
		}
	}
	return found
}

var linkSpec = regexp.MustCompile(`^(file:|link:|\.)`)

// buildOrder lists the members that the server depends on, each after its own dependencies, and then the server.
func (w workspace) buildOrder() []*manifest {
	var order []*manifest
	seen := map[*manifest]bool{}
	var visit func(*manifest)
	visit = func(m *manifest) {
		seen[m] = true
		specs := m.specs(true)
		for _, member := range w.members {
			if _, needed := specs[member.Name]; needed && !seen[member] {
				visit(member)
			}
		}
		order = append(order, m)
	}
	visit(w.server)
	return order
}
