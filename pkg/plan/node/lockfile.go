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
	c := comparison{tree: t, lockfile: lockfile, locked: lock.Packages, seen: map[[2]string]bool{}}
	var roots []string
	versions := map[string]bool{} // NAME@VERSION
	for key, entry := range lock.Packages {
		if entry == nil {
			continue
		}
		if strings.Contains(key, modules+"/") {
			versions[nameAt(key)+"@"+entry.Version] = true
			continue
		}
		dir := path.Join(path.Dir(lockfile), key)
		roots = append(roots, dir)
		if err := c.dependencies(key, dir); err != nil {
			return err
		}
	}
	for dir, m := range t.reach(roots, true, nil) {
		if m.dir == dir && !versions[nameAt(dir)+"@"+strings.TrimPrefix(m.Version, "v")] {
			return fmt.Errorf("%s was installed but is not in %s", dir, lockfile)
		}
	}
	return nil
}

// A comparison walks a lockfile, whose packages have keys, beside the installed tree, whose packages have folders.
type comparison struct {
	tree     *Tree
	lockfile string
	locked   map[string]*locked
	seen     map[[2]string]bool // pairs of a key and a folder
}

// dependencies compares what the package at key depends on with what the one in dir finds.
func (c comparison) dependencies(key, dir string) error {
	if c.seen[[2]string{key, dir}] {
		return nil
	}
	c.seen[[2]string{key, dir}] = true
	names := slices.Sorted(maps.Keys(c.locked[key].specs(true)))
	if own := c.tree.at(dir); own != nil && !strings.Contains(key, modules) {
		if !slices.Equal(names, slices.Sorted(maps.Keys(own.specs(true)))) {
			return fmt.Errorf("%s is out of date with %s", c.lockfile, own.file())
		}
	}
	for _, name := range names {
		if err := c.dependency(key, dir, name); err != nil {
			return err
		}
	}
	return nil
}

func (c comparison) dependency(key, dir, name string) error {
	var got *manifest
	if gotDir := c.tree.resolve(dir, name); gotDir != "" {
		got = c.tree.at(gotDir)
	}
	wantKey := lookup(key, name, func(k string) bool { return c.locked[k] != nil })
	if want := c.locked[wantKey]; want.onlyAPeer() && got != nil && got.Version != want.Version {
		wantKey = lookup(key, name, func(k string) bool { return c.locked[k] != nil && !c.locked[k].onlyAPeer() })
	}
	want := c.locked[wantKey]
	switch {
	case want == nil: // an optional peer
		return nil
	case got == nil && (want.Optional || want.DevOptional): // for another platform
		return nil
	case got == nil:
		return fmt.Errorf("%s is in %s but was not installed", name, c.lockfile)
	case want.Link && got.dir != path.Join(path.Dir(c.lockfile), want.Resolved):
		return fmt.Errorf("%s should be a link to %s", name, want.Resolved)
	case want.Link:
		return nil
	case strings.TrimPrefix(got.Version, "v") != want.Version:
		return fmt.Errorf("%s is %s in %s but %s was installed", name, want.Version, c.lockfile, got.Version)
	}
	return c.dependencies(wantKey, got.dir)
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
