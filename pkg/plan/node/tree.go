package node

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// Tree reads installed packages, each once. Make a new one after anything has changed them.
type Tree struct {
	fsys     fs.FS
	packages map[string]*manifest // by the folder as looked up; nil where there is none
}

// NewTree reads the packages in fsys, which must not follow links out of the tree.
func NewTree(fsys fs.FS) *Tree { return &Tree{fsys: fsys, packages: map[string]*manifest{}} }

// at returns the package in dir. If dir is a link, as to a workspace member, the result's dir is where it leads.
func (t *Tree) at(dir string) *manifest {
	m, known := t.packages[dir]
	if known {
		return m
	}
	t.packages[dir] = nil // ends a loop of links
	if target, err := fs.ReadLink(t.fsys, dir); err == nil {
		if !path.IsAbs(target) {
			m = t.at(path.Join(path.Dir(dir), target))
		}
	} else if read, err := readManifest(t.fsys, dir); !errors.Is(err, fs.ErrNotExist) {
		m = read // an old package's odd field does not hide the rest
	}
	t.packages[dir] = m
	return m
}

// lookup finds a name as Node does: in the node_modules of from, then of each folder above it.
func lookup(from, name string, exists func(dir string) bool) string {
	for dir := from; ; dir = path.Dir(dir) {
		if candidate := path.Join(dir, modules, name); path.Base(dir) != modules && exists(candidate) {
			return candidate
		}
		if dir == "." || dir == "/" {
			return ""
		}
	}
}

func (t *Tree) resolve(from, name string) string {
	return lookup(from, name, func(dir string) bool { return t.at(dir) != nil })
}

// reach returns the packages that those in dirs need, by the folder in which Node finds each.
func (t *Tree) reach(dirs []string, dev bool, also []string) map[string]*manifest {
	found := map[string]*manifest{}
	var visit func(from string, names []string)
	visit = func(from string, names []string) {
		for _, name := range names {
			if dir := t.resolve(from, name); dir != "" && found[dir] == nil {
				m := t.at(dir)
				found[dir] = m
				visit(m.dir, slices.Collect(maps.Keys(m.specs(false))))
			}
		}
	}
	for _, dir := range dirs {
		if m := t.at(dir); m != nil {
			visit(dir, slices.AppendSeq(slices.Clone(also), maps.Keys(m.specs(dev))))
		}
	}
	return found
}

// owners returns the packages whose node_modules these folders are.
func owners(folders []string) []string {
	dirs := make([]string, len(folders))
	for i, folder := range folders {
		dirs[i] = path.Dir(folder)
	}
	return dirs
}

// WithInstallScripts names the packages installed in folders that have an install script or a native addon to compile.
func (t *Tree) WithInstallScripts(folders []string) []string {
	names := map[string]bool{}
	for dir, m := range t.reach(owners(folders), true, nil) {
		scripted := m.script("preinstall")+m.script("install")+m.script("postinstall") != ""
		if m.dir == dir && (scripted || project.IsFile(t.fsys, path.Join(dir, "binding.gyp"))) {
			names[nameAt(dir)] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Need says how much a server depends on a package.
type Need int

// A package is Required if the server reaches it through no optional or dev dependency.
const (
	Required Need = iota
	ForDevelopment
	Optional
)

// Needs returns how much the server in dir depends on each package in folders, and where each lies, by name.
func (t *Tree) Needs(folders []string, dir string) (needs map[string]Need, dirs map[string][]string) {
	needs, dirs = map[string]Need{}, map[string][]string{}
	for at := range t.reach(owners(folders), true, nil) {
		name := nameAt(at)
		needs[name] = Optional
		dirs[name] = append(dirs[name], at)
	}
	mark := func(need Need, from []string) {
		seen := map[string]bool{}
		var visit func(m *manifest, dev bool)
		visit = func(m *manifest, dev bool) {
			for name := range m.specs(dev) {
				_, optional := m.OptionalDependencies[name]
				if at := t.resolve(m.dir, name); at != "" && !seen[at] && !optional && !m.optionalPeer(name) {
					seen[at] = true
					needs[name] = need
					visit(t.at(at), false)
				}
			}
		}
		for _, dir := range from {
			if m := t.at(dir); m != nil {
				visit(m, need == ForDevelopment)
			}
		}
	}
	mark(ForDevelopment, owners(folders))
	mark(Required, []string{dir})
	return needs, dirs
}

// nameAt is the name by which the package in dir is found.
func nameAt(dir string) string { return dir[strings.LastIndex(dir, modules+"/")+len(modules)+1:] }

// Unneeded lists what pruning removes from these node_modules folders: each package
// that the server in dir cannot reach without its dev dependencies. The packages named in keep count as needed.
func (t *Tree) Unneeded(folders []string, dir string, keep []string) []string {
	needed := t.reach([]string{dir}, false, keep)
	var unneeded []string
	var scan func(folder string)
	scan = func(folder string) {
		entries, _ := fs.ReadDir(t.fsys, folder)
		for _, entry := range entries {
			name, child := entry.Name(), path.Join(folder, entry.Name())
			switch {
			case name[0] == '@' && path.Base(folder) == modules:
				scan(child)
			case name[0] != '.' && needed[child] == nil:
				unneeded = append(unneeded, child)
			}
		}
	}
	for _, folder := range folders {
		scan(folder)
	}
	return unneeded
}
