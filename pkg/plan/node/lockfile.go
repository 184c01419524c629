package node

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// locked is an entry of an npm lockfile's packages.
type locked struct {
	requirements
	Version    string
	Resolved   string
	Link       bool
	Optional   bool
	Peer       bool
	Extraneous bool
	// DevOptional marks a package that is optional, except where only dev dependencies need it.
	DevOptional bool
}

// onlyAPeer reports a package that nothing but optional peers ask for. npm locks it, but `npm ci` leaves it out.
func (l *locked) onlyAPeer() bool { return l != nil && (l.Peer && l.Optional || l.Extraneous) }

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
			if want.onlyAPeer() && gotDir != "" && t.at(gotDir).Version != want.Version {
				wantKey = lookup(key, name, func(k string) bool { return lock.Packages[k] != nil && !lock.Packages[k].onlyAPeer() })
				want = lock.Packages[wantKey]
			}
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

// checkLockfile refuses a broken npm lockfile, which npm would pass over. npm does settle a merge conflict in one.
func checkLockfile(proj project.Project, lockfile string) error {
	if path.Ext(lockfile) != ".json" {
		return nil
	}
	text, err := project.Read(proj.FS, lockfile, project.MaxLockfile)
	if err != nil || json.Valid(text) || bytes.Contains(text, []byte("\n<<<<<<<")) {
		return err
	}
	return project.ReadJSON(proj.FS, lockfile, project.MaxLockfile, new(any))
}
