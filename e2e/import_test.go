//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestAnImportDeploysWhatItCanAndIsHarmlessTwice(t *testing.T) {
	t.Parallel()
	p, repo, node, python := shared, push(t, fixture(), githubtest.Options{}), unique(), unique()
	file := filepath.Join(folder(t, files{"mcp.json": fmt.Sprintf(`{"mcpServers": {
		%q: {"command": "npx", "args": ["-y", "github:%s", "--loud"], "env": {"KEY": "${input:key}"}}, // ours
		%q: {"command": "cmd", "args": ["/c", "npx", "-y", "@modelcontextprotocol/server-filesystem@2025.8.21", "/data"]},
		%q: {"command": "uvx", "args": ["mcp-server-time"]},
		"z": {"command": "docker", "args": ["run", "image"]},
	}}`, repo.name, repo.source, node, python)}), "mcp.json")

	for _, want := range []string{"live live live refused ", "exists exists exists refused "} {
		r := slipway(t, p.variables(), "import", file, "--json", "--input", "key=hunter2")
		got := ""
		for _, entry := range decode[[]struct{ Result string }](t, r.stdout) {
			got += entry.Result + " "
		}
		if got != want || r.code != 1 {
			t.Fatalf("exited %d, want %s\n%s", r.code, want, r.stdout)
		}
		lacks(t, r.stdout+r.stderr, "hunter2")
	}
	s := p.connect(t, repo.name)
	equal(t, s.call("env", "name", "KEY")+" "+s.call("args"), "hunter2 --loud")
	head, err := repo.Head("main")
	check(t, err)
	contains(t, p.run(t, "status", repo.name), "github:"+repo.source+"#"+head)

	contains(t, p.connect(t, node).call("list_allowed_directories"), "/data")
	equal(t, decode[struct{ Version string }](t, p.run(t, "status", node, "--json")).Version, "2025.8.21")
	contains(t, p.run(t, "releases", node), "VERSION", "2025.8.21")
	contains(t, p.run(t, "ls"), "BUILT FROM", "2025.8.21")
	contains(t, p.connect(t, python).call("get_current_time", "timezone", "UTC"), "datetime")
}

func TestARemoteServerGetsItsCredentialsAndNobodySeesThem(t *testing.T) {
	t.Parallel()
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		user, password, _ := r.BasicAuth()
		seen := strings.Join([]string{user, password, r.Header.Get("X-Key"), r.URL.RawQuery}, " ")
		server := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "seen"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: seen}}}, nil, nil
		})
		return server
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(remote.Close)
	p := up(t, "LOG_LEVEL=debug")

	address := strings.Replace(remote.URL, "//", "//me:hunter2@", 1) + "/mcp?key=hunter3"
	shown := p.run(t, "deploy", address, "--name", "far", "--egress", remote.Listener.Addr().String(), "--header", "x-key: hunter4")
	equal(t, p.connect(t, "far").call("seen"), "me hunter2 hunter4 key=hunter3")
	p.run(t, "secret", "set", "far", "X-KEY=hunter5")
	equal(t, p.connect(t, "far").call("seen"), "me hunter2 hunter5 key=hunter3")

	shown += p.fail(t, "deploy", address, "--header", "Connection: hunter6")
	remote.CloseClientConnections()
	remote.Close()
	shown += p.fail(t, "redeploy", "far") + p.run(t, "status", "far", "--json") + p.run(t, "logs", "far", "--build") + p.run(t, "logs", "far")
	contains(t, shown, remote.URL+"/mcp", "Connection cannot be set")
	lacks(t, shown+p.log(), "hunter")
}

func TestOnlyReplaceDeploysARepositoryThatTookAnothersName(t *testing.T) {
	t.Parallel()
	p, repo := shared, push(t, fixture(), githubtest.Options{})
	p.deploy(t, repo.source, "--auto-deploy", "off")
	repo.Rename(repo.source + "-old")
	_, err := github.Create(repo.source, fixture(), githubtest.Options{})
	check(t, err)
	p.deployFails(t, []string{repo.source, "--ref", "main"}, "fetching", "is now another repository", "--replace")
	p.deploy(t, repo.source, "--replace")
}
