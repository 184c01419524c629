//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// coder is a coding agent, with the configuration that connect --agent gave it.
type coder struct {
	session
	hosted bool
	phases chan string
}

func (p platform) coder(t *testing.T, over string, in era) coder {
	e := decode[struct{ MCPServers map[string]entry }](t, p.run(t, "connect", "--agent", "--client", over)).MCPServers["slipway"]
	phases := make(chan string, 100)
	client := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { phases <- r.Params.Message },
	})
	return coder{e.connect(t, in, client), over == overHTTP, phases}
}

// bundle returns the call that deploys a source. Hosted, it first uploads it as an agent would.
func (c coder) bundle(name string, source files) *mcp.CallToolParams {
	dir := folder(c.t, source)
	arguments := map[string]any{"name": name, "path": dir}
	if c.hosted {
		file := filepath.Join(c.t.TempDir(), "it's a $bundle [1].tar.gz")
		check(c.t, exec.Command("tar", "-czf", file, "-C", dir, ".").Run())
		line := decode[struct{ Curl string }](c.t, c.call("deploy_upload", "file", file)).Curl
		out, err := exec.Command("sh", "-c", line).CombinedOutput()
		if err != nil {
			c.t.Fatalf("%s: %v\n%s", line, err, out)
		}
		arguments = map[string]any{"name": name, "bundle_upload": decode[map[string]any](c.t, string(out))["upload_id"]}
	}
	call := &mcp.CallToolParams{Name: "deploy_bundle", Arguments: arguments}
	call.SetProgressToken(name)
	return call
}

type shipped struct {
	State, URL   string
	Release      int
	Tools        []struct{ Name string }
	Error        struct{ Phase string }
	Log, Dropped []string
}

// ship returns the result of a deploy, and the phases that were reported.
func (c coder) ship(name string, source files) (shipped, string) {
	reply, err := c.CallTool(c.t.Context(), c.bundle(name, source))
	check(c.t, err)
	if reply.StructuredContent == nil {
		c.t.Fatal(textOf(reply.Content[0]))
	}
	text, err := json.Marshal(reply.StructuredContent)
	check(c.t, err)
	result := decode[shipped](c.t, string(text))
	equal(c.t, reply.IsError, result.State != "live")
	return result, c.hearUntil(result.State)
}

func (c coder) hearUntil(phase string) string {
	var heard []string
	for !slices.Contains(heard, phase) {
		heard = append(heard, next(c.t, c.phases))
	}
	return strings.Join(heard, " ")
}

func TestAnAgentShipsSeesItFailReadsWhyAndShipsAgain(t *testing.T) {
	t.Parallel()
	for _, over := range []string{overHTTP, overStdio} {
		for _, in := range eras() {
			t.Run(over+"/"+in.name, func(t *testing.T) {
				t.Parallel()
				shipAndMend(t, shared.coder(t, over, in))
			})
		}
	}
}

// agentSlots keeps parallel tests within the shared platform's two deploys at once.
var agentSlots = make(chan struct{}, 2)

func takeAgentSlot(t *testing.T) {
	agentSlots <- struct{}{}
	t.Cleanup(func() { <-agentSlots })
}

func shipAndMend(t *testing.T, c coder) {
	takeAgentSlot(t)
	name := unique()
	listed, err := c.ListTools(t.Context(), nil)
	check(t, err)
	equal(t, slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == "deploy_upload" }), c.hosted)
	for _, tool := range listed.Tools {
		equal(t, tool.OutputSchema != nil && tool.Annotations != nil, true)
	}
	skill, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "skill://deploy/SKILL.md"})
	check(t, err)
	contains(t, skill.Contents[0].Text, "name: deploy")
	told := map[bool][]string{true: {"curl line", "all agents together 2"}, false: {"the path of a folder", "One deploy runs at a time"}}
	contains(t, c.InitializeResult().Instructions, told[c.hosted]...)

	failed, phases := c.ship(name, fixture(files{"index.js": `console.error("a typo in" + " line 3"); process.exit(1)`}))
	equal(t, failed.State+" "+failed.Error.Phase, "failed starting")
	contains(t, phases, "queued fetching installing", "starting failed")
	contains(t, strings.Join(failed.Log, "\n"), "a typo in line 3")
	contains(t, c.call("server_logs", "name", name, "build", true), "a typo in line 3")

	live, _ := c.ship(name, fixture(files{".env": "KEY=secret", "node_modules/stray/index.js": ""}))
	equal(t, live.URL, shared.URL+"/t/default/"+name+"/mcp")
	equal(t, slices.Contains(live.Tools, struct{ Name string }{"greet"}), true)
	equal(t, strings.Join(live.Dropped, " "), ".env")
	greet := []any{"name", name, "tool", "greet", "arguments", map[string]any{"name": "wörld"}}
	contains(t, c.call("call_tool", greet...), "Hello, wörld!")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	slow := c.bundle(name, building("echo under way; sleep 100"))
	go func() { _, _ = c.CallTool(ctx, slow) }() // it ends with ctx
	c.hearUntil("building")
	eventually(t, "the build logs", func() bool {
		return strings.Contains(c.call("server_logs", "name", name, "build", true), `"under way"`)
	})
	cancel()
	eventually(t, "it is cancelled", func() bool { return shared.status(t, name).Deployment.State == "cancelled" })
	contains(t, c.call("server_logs", "name", name, "build", true), `"under way"`)
	contains(t, c.call("call_tool", greet...), "Hello, wörld!")

	kept := filepath.Join(t.TempDir(), "kept")
	shared.run(t, "workspace", name, kept)
	manifest, err := os.ReadFile(filepath.Join(kept, "package.json"))
	check(t, err)
	contains(t, string(manifest), "sleep 100")

	contains(t, shared.run(t, "audit", "--server", name, "--json"), "attended-deploys", "deployment cancelled")
	c.call("remove_server", "name", name)
	lacks(t, c.call("list_servers"), name)
}

func TestAnAgentDeploysARepositoryAndRollsItBack(t *testing.T) {
	t.Parallel()
	takeAgentSlot(t)
	c, r := shared.coder(t, overHTTP, eras()[1]), push(t, fixture(), githubtest.Options{})
	r.commit(t, "next", fixture(files{"index.js": serverJS + "\n// next\n"}))
	first := decode[shipped](t, c.call("deploy_github", "repository", r.source))
	c.call("deploy_github", "repository", r.source, "ref", "next")
	equal(t, decode[shipped](t, c.call("rollback_server", "name", r.name)).Release, first.Release)
	equal(t, decode[shipped](t, c.call("server_status", "name", r.name)).Release, first.Release)
}
