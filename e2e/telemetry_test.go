//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// operations fails unless every line of the log is JSON, and returns the first of each operation.
func (p *process) operations(t *testing.T) map[string]string {
	first := map[string]string{}
	for line := range strings.Lines(p.log()) {
		if operation := decode[struct{ Operation string }](t, line).Operation; first[operation] == "" {
			first[operation] = line
		}
	}
	return first
}

func TestEachPhaseIsLoggedAndTimed(t *testing.T) {
	t.Parallel()
	p, repo := up(t, "LOG_LEVEL=debug"), push(t, building("echo compiled it"), githubtest.Options{})
	commit := p.deploy(t, repo.source).Commit
	p.deployFails(t, []string{folder(t, files{"requirements.txt": "not a requirement", "main.py": ""})}, "installing")
	eventually(t, "the failure is logged", func() bool { return strings.Contains(p.log(), "github_deployment_failed") })

	metrics := p.metrics(t)
	for _, phase := range []string{"fetching", "installing", "building", "starting"} {
		contains(t, metrics, fmt.Sprintf(`slipway_phase_duration_seconds_count{outcome="ok",phase=%q,runtime="node"} 1`+"\n", phase))
	}
	contains(t, metrics, `slipway_phase_duration_seconds_count{outcome="ok",phase="queued",runtime="unknown"} 2`)
	contains(t, metrics, `slipway_phase_duration_seconds_count{outcome="failed",phase="installing",runtime="python"} 1`)

	check(t, p.stop())
	logged := p.operations(t)
	for operation, details := range map[string][]string{
		"github_deployment_started":         {repo.source},
		"github_deployment_extracted":       {commit, `"directory"`},
		"github_deployment_installed":       nil,
		"github_deployment_built":           {"index.js", "compiled it"},
		"github_deployment_ready":           {commit},
		"github_deployment_failed":          {"installing", "not a requirement"},
		"python_versions_discovered":        nil,
		"python_version_selection_complete": nil,
	} {
		contains(t, logged[operation], append(details, operation)...)
	}
}

func TestTheDefaultLevelLeavesDetailsOut(t *testing.T) {
	t.Parallel()
	p := up(t)
	commit := p.deploy(t, push(t, building("echo compiled it"), githubtest.Options{}).source).Commit
	contains(t, p.log(), "github_deployment_built", "github_args_reconstructed")
	lacks(t, p.log(), commit, "compiled it")
}
