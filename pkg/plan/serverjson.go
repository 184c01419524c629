package plan

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// listing is a server.json, which describes a server to the MCP registry.
type listing struct {
	Repository struct{ Subfolder string }
	Packages   []struct {
		RegistryType, Identifier string
		Transport                struct{ Type string }
		PackageArguments         []listedArgument
	}
}

type listedArgument struct {
	Type, Name, Value, Default string
	IsRequired                 bool
}

// readListing finds nothing in a file that is not a listing: servers also give that name to their own settings.
func readListing(fsys fs.FS, dir string) listing {
	var l listing
	if project.ReadJSON(fsys, path.Join(dir, "server.json"), project.MaxManifest, &l) != nil {
		return listing{}
	}
	return l
}

// listedFolder returns the folder that the top's server.json names, or the only candidate with one of its own, or "".
func listedFolder(fsys fs.FS, candidates []string) string {
	top := readListing(fsys, ".")
	if dir := cleanDir(top.Repository.Subfolder); dir != "." && project.IsDir(fsys, dir) {
		return dir
	}
	var named, listed []string
	for _, dir := range candidates {
		if top.names(node.NameOf(fsys, dir)) {
			named = append(named, dir)
		}
		if len(readListing(fsys, dir).Packages) > 0 {
			listed = append(listed, dir)
		}
	}
	for _, dirs := range [][]string{named, listed} {
		if len(dirs) == 1 {
			return dirs[0]
		}
	}
	return ""
}

func (l listing) names(identifier string) bool {
	for _, p := range l.Packages {
		if identifier != "" && p.Identifier == identifier {
			return true
		}
	}
	return false
}

// listArguments gives a plan the arguments that server.json fixes, unless slipway.toml says how the server starts.
func listArguments(p *deployment.Plan, proj project.Project) {
	if proj.Settings.Args != nil || proj.Settings.Start != nil {
		return
	}
	name := node.NameOf(proj.FS, proj.Dir)
	l, top := readListing(proj.FS, proj.Dir), readListing(proj.FS, ".")
	if len(l.Packages) == 0 && (cleanDir(top.Repository.Subfolder) == proj.Dir || top.names(name)) {
		l = top
	}
	registry := map[string]string{"node": "npm", "python": "pypi"}[p.Runtime]
	for _, listed := range l.Packages {
		stdio := listed.Transport.Type == "" || listed.Transport.Type == "stdio"
		if registry == "" || listed.RegistryType != registry || !stdio || l.names(name) && listed.Identifier != name {
			continue
		}
		p.Args = fixed(listed.PackageArguments)
		if len(p.Args) == 0 {
			return
		}
		p.Explain("server.json gives the arguments")
		for i, entry := range p.Entries {
			if rest := len(entry.Args) - len(p.Args); rest > 0 && slices.Equal(entry.Args[rest:], p.Args) {
				p.Entries[i].Args = entry.Args[:rest] // a script gave the same ones
			}
		}
		return
	}
}

// fixed spells out the arguments that need no answer from a user.
func fixed(arguments []listedArgument) []string {
	var args []string
	for _, a := range arguments {
		if a.Value == "" && a.IsRequired {
			a.Value = a.Default
		}
		switch {
		case a.Value == "" || strings.Contains(a.Value, "{"):
		case a.Type == "named" && a.Name != "":
			args = append(args, a.Name, a.Value)
		default:
			args = append(args, a.Value)
		}
	}
	return args
}
