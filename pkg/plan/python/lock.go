package python

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	pep440 "github.com/aquasecurity/go-pep440-version"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// lock is what uv.lock, poetry.lock and pdm.lock have in common.
type lock struct {
	file     string
	Packages []lockedPackage `toml:"package"`
}

type lockedPackage struct {
	Name, Version string
	Source        map[string]any
	Dependencies  any // in uv.lock, a list of tables
}

// readLock reads the project's lockfile, or that of the uv workspace that it belongs to. The file is "" if there is none.
func (s server) readLock() (lock, error) {
	var l lock
	l.file = s.Find("uv.lock")
	if l.file != "" && l.file != s.File("uv.lock") {
		text, _ := project.Read(s.FS, l.file, project.MaxLockfile)
		if !bytes.Contains(text, fmt.Appendf(nil, "name = %q", s.normalName())) {
			l.file = "" // it is another project's
		}
	}
	for _, name := range []string{"poetry.lock", "pdm.lock"} {
		if l.file == "" && s.Has(name) {
			l.file = s.File(name)
		}
	}
	if l.file == "" {
		return l, nil
	}
	return l, project.ReadTOMLWithin(s.FS, l.file, project.MaxLockfile, &l)
}

// allows reports whether a locked version meets a requirement's. What cannot be compared is left to the installer.
func (pkg lockedPackage) allows(versions string) bool {
	specifiers, badRange := pep440.NewSpecifiers(versions)
	version, badVersion := pep440.Parse(pkg.Version)
	return badRange != nil || badVersion != nil || version.IsPreRelease() || specifiers.Check(version)
}

// outdated returns the first of a project's requirements that its uv.lock does not meet, or "".
func (l lock) outdated(name string, requirements []string) string {
	own := slices.IndexFunc(l.Packages, func(pkg lockedPackage) bool { return pkg.Name == name })
	if own < 0 {
		return "the project " + name
	}
	direct, _ := l.Packages[own].Dependencies.([]any)
	for _, requirement := range requirements {
		name, versions := parseRequirement(requirement)
		// uv leaves out a requirement whose marker never holds.
		listed := strings.Contains(requirement, ";") || slices.ContainsFunc(direct, func(d any) bool {
			table, _ := d.(map[string]any)
			return table["name"] == name
		})
		locked := l.named(name)
		if !listed || len(locked) > 0 && !slices.ContainsFunc(locked, func(pkg lockedPackage) bool { return pkg.allows(versions) }) {
			return requirement
		}
	}
	return ""
}

func (l lock) named(name string) []lockedPackage {
	var found []lockedPackage
	for _, pkg := range l.Packages {
		if pkg.Name == name {
			found = append(found, pkg)
		}
	}
	return found
}

// pins lists the locked versions of packages from an index, but for those that the requirements have moved on from.
// A package that is locked at several versions, for several Pythons, is held to the newest of them or an older one.
func (l lock) pins(requirements []string) []string {
	wanted := map[string][]string{}
	for _, requirement := range requirements {
		name, versions := parseRequirement(requirement)
		wanted[name] = append(wanted[name], versions)
	}
	versions := map[string][]pep440.Version{}
	for _, pkg := range l.Packages {
		name, _ := parseRequirement(pkg.Name)
		version, err := pep440.Parse(pkg.Version)
		indexed := pkg.Source == nil || pkg.Source["registry"] != nil || pkg.Source["type"] == "legacy"
		if err == nil && name != "" && indexed && (wanted[name] == nil || slices.ContainsFunc(wanted[name], pkg.allows)) {
			versions[name] = append(versions[name], version)
		}
	}
	var pins []string
	for name, all := range versions {
		operator := "=="
		if len(all) > 1 {
			operator = "<="
		}
		pins = append(pins, name+operator+slices.MaxFunc(all, pep440.Version.Compare).String())
	}
	slices.Sort(pins)
	return pins
}
