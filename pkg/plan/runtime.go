package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/golang"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/plan/python"
)

// runtime is what the folder of each language under this package provides.
type runtime struct {
	name      string
	manifests []string
	usesSDK   func(manifest []byte) bool
	plan      func(project.Project) (deployment.Plan, error)
}

func runtimes() []runtime {
	return []runtime{
		{"node", []string{"package.json"}, node.UsesSDK, node.Plan},
		{"python", []string{"pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "fastmcp.json"}, python.UsesSDK, python.Plan},
		{"go", []string{"go.mod"}, golang.UsesSDK, golang.Plan},
	}
}

func (rt runtime) dependsOnSDK(proj project.Project) bool {
	return rt.isInline(proj) || slices.ContainsFunc(rt.manifests, func(name string) bool {
		text, err := project.Read(proj.FS, proj.File(name), project.MaxManifest)
		return err == nil && rt.usesSDK(text)
	})
}

// isInline reports whether the server needs no manifest, as its own file lists its dependencies.
func (rt runtime) isInline(proj project.Project) bool {
	return rt.name == "python" && python.HasInlineScript(proj)
}

// present lists the runtimes that have a manifest in the server's folder.
func present(proj project.Project) []runtime {
	return slices.DeleteFunc(runtimes(), func(rt runtime) bool {
		return !slices.ContainsFunc(rt.manifests, proj.Has) && !rt.isInline(proj)
	})
}

func chooseRuntime(proj project.Project) (runtime, error) {
	var names, manifests []string
	for _, rt := range runtimes() {
		if rt.name == proj.Settings.Runtime {
			return rt, nil
		}
		names, manifests = append(names, rt.name), append(manifests, rt.manifests...)
	}
	if proj.Settings.Runtime != "" {
		return runtime{}, proj.Settings.Refuse("runtime", fmt.Sprintf("is %q", proj.Settings.Runtime), "use "+strings.Join(names, " or "))
	}
	candidates := present(proj)
	if i := slices.IndexFunc(candidates, func(rt runtime) bool { return rt.dependsOnSDK(proj) }); i >= 0 {
		return candidates[i], nil
	}
	if len(candidates) > 0 {
		return candidates[0], nil
	}
	if proj.Find("go.mod") != "" {
		proj.Settings.Runtime = "go" // the folder is a package of a module above it
		return chooseRuntime(proj)
	}
	where := "at the top of the source"
	if proj.Dir != "." {
		where = "in " + proj.Dir
	}
	return runtime{}, &deployment.Failure{
		Cause: fmt.Sprintf("no server %s: found none of %s", where, strings.Join(manifests, ", ")),
		Next:  "pass --dir with the server's folder, or set runtime and start in slipway.toml",
	}
}
