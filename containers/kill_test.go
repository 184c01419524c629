//go:build containers && linux

package containers

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

const moreTools = `
tools.version = () => fs.readFileSync("version", "utf8");
tools.count = () => (fs.appendFileSync(note, "."), fs.readFileSync(note, "utf8"));
tools.hog = () => String(Buffer.alloc(400 << 20, 1).length);`

func TestCallsAndPushesGoOnWhileContainersAreKilled(t *testing.T) {
	p := startPlatform(t)
	server, err := os.ReadFile("../e2e/testdata/server.js")
	require.NoError(t, err)
	repo, err := p.github.Create("acme/app", map[string]string{
		"package.json": `{"name": "app", "main": "index.js"}`, "index.js": string(server) + moreTools, "version": "first",
	}, githubtest.Options{})
	require.NoError(t, err)
	p.run("deploy", "acme/app", "--auto-deploy", "push")
	call := p.connect("app")
	answers := func(tool, want string) {
		t.Helper()
		eventually(t, tool+" answers "+want, func() bool { got, _ := call(tool); return got == want })
	}
	push := func(version string, more map[string]string) {
		t.Helper()
		more["version"] = version
		_, err := repo.Commit("main", version, more)
		require.NoError(t, err)
		delivery := repo.Push("main")
		eventually(t, "the push is acknowledged", func() bool { return delivery.Send(t.Context(), p.url) == nil })
	}
	answers("count", ".")

	for _, name := range []string{"control", "webhook", "gateway", "fetcher", "builder", "spawner", "nats-1"} {
		status, _ := p.in(name, "cat", "/proc/1/status")
		for _, line := range []string{"Uid:\t7420\t7420\t7420", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1"} {
			require.Contains(t, status, line, name)
		}
		folders, _ := p.in(name, "awk", `$2 ~ "^/credentials/[^/]*$" {print $2}`, "/proc/self/mounts")
		require.Equal(t, "/credentials/"+name+"\n", folders)
	}

	t.Log("an instance is held to its memory, and frozen")
	_, err = call("hog")
	require.ErrorContains(t, err, "memory")
	answers("version", "first")
	p.awaitStatus("app", `"frozen"`)

	t.Log("the spawner comes back with its data, though killed with a frozen instance")
	p.kill(p.replicas["spawner"][0])
	require.NoError(t, p.replicas["spawner"][0].Start(t.Context()))
	answers("recall", ".")

	t.Log("a dead builder's job moves on")
	push("slow", map[string]string{"package.json": `{"name": "app", "main": "index.js", "scripts": {"build": "sleep 7"}}`})
	eventually(t, "a builder is killed while it builds", func() bool {
		for _, builder := range p.replicas["builder"] {
			if code, _, err := builder.Exec(t.Context(), []string{"sh", "-c", "grep -qx sleep /proc/[0-9]*/comm"}); err == nil && code == 0 {
				p.kill(builder)
				return true
			}
		}
		return false
	})
	answers("version", "slow")

	for _, name := range []string{"gateway", "control", "nats-1"} {
		t.Log("one", name, "is lost for good")
		p.kill(p.replicas[name][0])
		push(name, map[string]string{"package.json": `{"name": "app", "main": "index.js"}`})
		answers("version", name)
	}
	answers("recall", ".")
}
