package node

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// settings are the parts of a package.json or a pnpm-workspace.yaml that can name other files.
type settings struct {
	Patches                                   map[string]string `json:"patchedDependencies" yaml:"patchedDependencies"`
	Overrides, Resolutions, Catalog, Catalogs any
	Workspaces                                any // bun's catalogs may be here
	Extensions                                any `json:"packageExtensions" yaml:"packageExtensions"`
	PNPM                                      *settings
}

// readsMore matches a setting that copies local packages, loads code, or takes more settings from another file.
var readsMore = regexp.MustCompile(`(?i)["'\s]file:\S|\.(tgz|tar|tar\.gz)["']|"injected"|inject-?workspace|install-links|` +
	`offline-mirror|pnpmfile|config-?dependencies|(user|global)config|node-options|preload|scanner\s*=`)

// planInputs lists the files that the installer reads, or says why they cannot be listed.
func planInputs(p *deployment.Plan, proj project.Project, w workspace) {
	names := []string{"package.json", ".npmrc", "bunfig.toml", ".yarnrc", "pnpm-workspace.yaml", ".pnpmfile.cjs", ".pnpmfile.mjs"}
	files := proj.FindAll(names...)
	for _, m := range w.members {
		for _, name := range names {
			if file := path.Join(m.dir, name); project.IsFile(proj.FS, file) {
				files = append(files, file)
			}
		}
	}
	for _, file := range files {
		text, err := project.Read(proj.FS, file, project.MaxManifest)
		s := readSettings(proj, file, text)
		if err != nil || strings.Contains(file, ".pnpmfile.") || readsMore.Match(text) || s.namesPaths() {
			p.Reinstall = file + " may make the installer read other files"
		}
		for ; s != nil; s = s.PNPM {
			for _, patch := range s.Patches {
				p.Inputs = append(p.Inputs, path.Join(path.Dir(file), patch))
			}
		}
	}
	// bun falls back on the lockfile of any installer.
	for _, in := range installers() {
		files = append(files, project.Project{FS: proj.FS, Dir: w.root.dir}.FindAll(in.lockfiles...)...)
	}
	p.Inputs = append(p.Inputs, files...)
	if hasUnpublishedDependency(w) {
		p.Reinstall = "some dependencies come from files or Git"
	}
	if m := w.sourceCommand(proj); m != nil {
		p.Reinstall = "installing makes the commands in " + m.file() + " executable"
	}
}

func readSettings(proj project.Project, file string, text []byte) *settings {
	var s settings
	// The installer reports a broken file.
	switch path.Ext(file) {
	case ".json":
		_ = project.ReadJSON(proj.FS, file, project.MaxManifest, &s)
	case ".yaml":
		_ = yaml.Unmarshal(text, &s)
	}
	return &s
}

func (s *settings) namesPaths() bool {
	if s == nil {
		return false
	}
	specs := []any{s.Overrides, s.Resolutions, s.Catalog, s.Catalogs, s.Workspaces, s.Extensions}
	return s.PNPM.namesPaths() || slices.ContainsFunc(specs, hasUnpublishedSpec)
}

func hasUnpublishedSpec(value any) bool {
	if spec, ok := value.(string); ok {
		return unpublishedSpec.MatchString(spec)
	}
	nested, _ := value.(map[string]any)
	for _, value := range nested {
		if hasUnpublishedSpec(value) {
			return true
		}
	}
	return false
}

// sourceCommand returns a member that the server's build may call by a command that is a file of the source.
func (w workspace) sourceCommand(proj project.Project) *manifest {
	for _, m := range w.members {
		_, ofRoot := w.root.specs(true)[m.Name]
		if m.Bin == nil || m == w.server || !ofRoot && !slices.Contains(w.buildOrder(), m) {
			continue
		}
		commands, ok := m.Bin.(map[string]any)
		if !ok {
			commands = map[string]any{"": m.Bin}
		}
		for _, command := range commands {
			if file, _ := command.(string); project.IsFile(proj.FS, path.Join(m.dir, file)) {
				return m
			}
		}
	}
	return nil
}

// selfContained are common packages whose install scripts only fetch, check or compile their own binaries.
var selfContained = regexp.MustCompile(`^(esbuild|@swc/core|@parcel/watcher|unrs-resolver|sharp|` +
	`better-sqlite3|sqlite3|bcrypt|bufferutil|utf-8-validate|protobufjs|core-js)$`)

// DrawsOnSource says how the packages installed in folders may hold something of the repository's files, or returns "".
func (t *Tree) DrawsOnSource(folders []string) string {
	// Prisma's script, for one, generates a client from the repository's schema.
	if names := slices.DeleteFunc(t.WithInstallScripts(folders), selfContained.MatchString); len(names) > 0 {
		return "the install script of " + names[0] + " may read any file"
	}
	members := map[string]bool{}
	for _, dir := range owners(folders) {
		if m := t.at(dir); m != nil && m.Name != "" && len(folders) > 1 {
			members[m.Name] = true
		}
	}
	for dir, m := range t.reach(owners(folders), true, nil) {
		if members[m.Name] && strings.Contains(m.dir, modules+"/") {
			return dir + " may be a copy of a workspace member"
		}
	}
	return ""
}
