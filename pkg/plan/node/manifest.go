package node

import (
	"io/fs"
	"maps"
	"path"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const modules = "node_modules"

// requirements are the dependency lists that a package.json and a lockfile's entry have in common.
type requirements struct {
	Dependencies         map[string]string
	DevDependencies      map[string]string
	OptionalDependencies map[string]string
	PeerDependencies     map[string]string
	PeerDependenciesMeta any
}

// optionalPeer reports whether name is nothing more than an optional peer.
func (r requirements) optionalPeer(name string) bool {
	all, _ := r.PeerDependenciesMeta.(map[string]any)
	meta, _ := all[name].(map[string]any)
	return meta["optional"] == true && r.Dependencies[name] == ""
}

// specs returns each dependency's version range by name.
func (r requirements) specs(dev bool) map[string]string {
	specs := map[string]string{}
	if dev {
		maps.Copy(specs, r.DevDependencies)
	}
	maps.Copy(specs, r.PeerDependencies)
	maps.Copy(specs, r.OptionalDependencies)
	maps.Copy(specs, r.Dependencies)
	return specs
}

// manifest is a package.json. Fields of type any have several forms in the wild.
type manifest struct {
	requirements
	Name           string
	Version        string
	PackageManager string
	Main           any
	Bin            any
	Gypfile        any
	Engines        any
	Workspaces     any
	Scripts        map[string]any

	dir         string
	pnpmMembers []any // only where readProject has looked
}

func readManifest(fsys fs.FS, dir string) (*manifest, error) {
	m := &manifest{dir: dir}
	return m, project.ReadJSON(fsys, m.file(), project.MaxManifest, m)
}

// readProject reads a package of the repository, which unlike an installed one may head a pnpm workspace.
func readProject(fsys fs.FS, dir string) (*manifest, error) {
	m, err := readManifest(fsys, dir)
	m.pnpmMembers = readPNPMMembers(fsys, dir)
	if m.pnpmMembers != nil {
		m.Workspaces = m.pnpmMembers
	}
	return m, err
}

func (m *manifest) file() string { return path.Join(m.dir, "package.json") }

func (m *manifest) script(name string) string {
	text, _ := m.Scripts[name].(string)
	return strings.TrimSpace(text)
}

// NameOf returns the name of the package in dir, or "".
func NameOf(fsys fs.FS, dir string) string {
	m, _ := readManifest(fsys, dir)
	return m.Name
}
