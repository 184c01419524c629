// Package node plans Node servers, and reads the node_modules trees that installing them makes.
package node

import (
	"path"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

var sdkPattern = regexp.MustCompile(`"(@modelcontextprotocol/(sdk|server)|fastmcp|mcp-framework|xmcp|tmcp|mcp-lite)"\s*:`)

// UsesSDK reports whether a package.json depends on an MCP SDK.
func UsesSDK(manifest []byte) bool { return sdkPattern.Match(manifest) }

// Plan plans the Node server in a folder.
func Plan(proj project.Project) (deployment.Plan, error) {
	var p deployment.Plan
	w, err := readWorkspace(proj)
	if err != nil {
		return p, err
	}
	if w.root != w.server {
		p.Explain("%s is a member of the workspace in %s, so the install runs there", proj.Dir, w.root.file())
	}
	planVersions(&p, proj, w)
	if err := planInstall(&p, proj, w); err != nil {
		return p, err
	}
	planBuild(&p, proj, w)
	planTools(&p, proj, w.root)
	for _, m := range append([]*manifest{w.root}, w.members...) {
		p.Dependencies = append(p.Dependencies, path.Join(m.dir, modules))
		if project.IsFile(proj.FS, m.file()) {
			p.Recode = append(p.Recode, m.file())
		}
	}
	return p, planEntries(&p, proj, w)
}

func planVersions(p *deployment.Plan, proj project.Project, w workspace) {
	asks := func(source, constraint string) bool {
		if constraint == "" {
			return false
		}
		if _, err := semver.NewConstraint(constraint); err != nil && !strings.HasPrefix(constraint, "lts/") {
			p.Explain("%s says %q, which is not a version range and is ignored", source, constraint)
			return false
		}
		p.Explain("%s asks for Node %s", source, constraint)
		return true
	}
	if asks("slipway.toml", proj.Settings.Version) {
		p.Versions = []string{proj.Settings.Version}
		return
	}
	engines, _ := w.server.Engines.(map[string]any)
	constraint, _ := engines["node"].(string)
	constraint = strings.TrimSpace(constraint)
	if asks("engines.node", constraint) {
		p.Versions = []string{constraint}
	}
	if file := proj.Find(".nvmrc", ".node-version"); file != "" {
		// These files record what the author happened to have. Any release of that line will do.
		major, _, _ := strings.Cut(strings.TrimPrefix(proj.FirstLine(file), "v"), ".")
		if asks(file, major) {
			p.Prefer = major
		}
	}
}
