//go:build linux

package e2e

import (
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestAMonorepoPushDoesOnlyTheWorkThatItNeeds(t *testing.T) {
	t.Parallel()
	r := push(t, files{
		"package.json":        `{"workspaces": ["server", "lib", "other"]}`,
		"server/package.json": `{"name": "server", "dependencies": {"lib": "*"}, "scripts": {"build": "cp ../node_modules/lib/version ."}}`,
		"server/index.js":     serverJS,
		"lib/package.json":    `{"name": "lib"}`,
		"lib/version":         "1",
		"other/package.json":  `{"name": "other"}`,
	}, githubtest.Options{Installed: true})
	shared.deploy(t, r.source, "--dir", "server", "--name", r.name)
	s := shared.connect(t, r.name)
	pushed := func(f files) (buildLog string) {
		sha := r.commit(t, "main", f)
		check(t, r.Push("main").Send(t.Context(), shared.URL))
		eventually(t, "the commit is live", func() bool { return shared.status(t, r.name).Commit == sha })
		return shared.run(t, "logs", r.name, "--build")
	}

	s.call("write", "path", "/tmp/mark")
	contains(t, pushed(files{"other/index.js": "", "README.md": ""}), "nothing to build")
	equal(t, s.call("read", "path", "/tmp/mark"), "") // a new process would have an empty /tmp, and fail the call

	log := pushed(files{"lib/version": "2"})
	contains(t, log, "reusing the dependencies")
	lacks(t, log, "$ bun install")
	eventually(t, "the new code answers", func() bool { return s.call("read", "path", "/app/server/version") == "2" })

	shared.run(t, "redeploy", r.name)
	contains(t, shared.run(t, "logs", r.name, "--build"), "a redeploy uses no cache", "$ bun install")
}
