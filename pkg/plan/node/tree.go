package node

import (
	"errors"
	"fmt"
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
			names[dir[strings.LastIndex(dir, modules+"/")+len(modules)+1:]] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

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

// locked is an entry of an npm lockfile's packages.
type locked struct {
	requirements
	Version  string
	Resolved string
	Link     bool
	Optional bool
	// DevOptional marks a package that is optional, except where only dev dependencies need it.
	DevOptional bool
}

// Matches returns an error unless every package finds, for each of its dependencies, the version that it would find
// after `npm ci`. Where the packages lie may differ.
func (t *Tree) Matches(lockfile string) error {
	var lock struct{ Packages map[string]*locked }
	if err := project.ReadJSON(t.fsys, lockfile, project.MaxLockfile, &lock); err != nil {
		return err
	}
	if lock.Packages[""] == nil {
		return fmt.Errorf("%s is in the format of npm 6", lockfile)
	}
	lock.Packages["."] = lock.Packages[""]
	delete(lock.Packages, "")
	seen := map[[2]string]bool{}
	var compare func(key, dir string) error
	compare = func(key, dir string) error {
		if seen[[2]string{key, dir}] {
			return nil
		}
		seen[[2]string{key, dir}] = true
		specs := lock.Packages[key].specs(true)
		if own := t.at(dir); own != nil && !strings.Contains(key, modules) && !slices.Equal(slices.Sorted(maps.Keys(specs)), slices.Sorted(maps.Keys(own.specs(true)))) {
			return fmt.Errorf("%s is out of date with %s", lockfile, own.file())
		}
		for name := range specs {
			wantKey := lookup(key, name, func(k string) bool { return lock.Packages[k] != nil })
			want, gotDir := lock.Packages[wantKey], t.resolve(dir, name)
			var err error
			switch {
			case want == nil: // an optional peer
			case gotDir == "" && (want.Optional || want.DevOptional): // for another platform
			case gotDir == "":
				err = fmt.Errorf("%s is in %s but was not installed", name, lockfile)
			case want.Link:
				if t.at(gotDir).dir != path.Join(path.Dir(lockfile), want.Resolved) {
					err = fmt.Errorf("%s should be a link to %s", name, want.Resolved)
				}
			case strings.TrimPrefix(t.at(gotDir).Version, "v") != want.Version:
				err = fmt.Errorf("%s is %s in %s but %s was installed", name, want.Version, lockfile, t.at(gotDir).Version)
			default:
				err = compare(wantKey, t.at(gotDir).dir)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	var roots []string
	versions := map[string]bool{}
	for key, entry := range lock.Packages {
		if entry == nil {
			continue
		}
		if i := strings.LastIndex(key, modules+"/"); i >= 0 {
			versions[key[i:]+"@"+entry.Version] = true
			continue
		}
		dir := path.Join(path.Dir(lockfile), key)
		roots = append(roots, dir)
		if err := compare(key, dir); err != nil {
			return err
		}
	}
	for dir, m := range t.reach(roots, true, nil) {
		if m.dir == dir && !versions[dir[strings.LastIndex(dir, modules+"/"):]+"@"+strings.TrimPrefix(m.Version, "v")] {
			return fmt.Errorf("%s was installed but is not in %s", dir, lockfile)
		}
	}
	return nil
}
