//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// version is the fixture with a file that tells its releases apart.
func version(text any) files { return fixture(files{"version": fmt.Sprint(text)}) }

func (s session) version() string {
	s.t.Helper()
	return s.call("read", "path", "version")
}

type release struct {
	Number  int
	Live    bool
	Changes struct{ Added, Removed []string }
}

func TestRollbackAndRedeployOfAnUpload(t *testing.T) {
	t.Parallel()
	dir := folder(t, version(1))
	name := shared.deploy(t, dir, "--env", "KEY=old").Name
	s := shared.connect(t, name)
	contains(t, shared.fail(t, "rollback", name), "no release before 1")

	check(t, os.WriteFile(dir+"/version", []byte("2"), 0o644))
	check(t, os.WriteFile(dir+"/index.js", []byte(strings.Replace(serverJS, "crash:", "fall:", 1)), 0o644))
	contains(t, shared.run(t, "deploy", dir, "--env", "KEY=new"), "Tools: added fall; removed crash\n")
	equal(t, s.version(), "2")

	out := shared.run(t, "rollback", name)
	contains(t, out, "back to release 1", "Changed since it was live: KEY", "Tools: added crash; removed fall")
	lacks(t, out, "fetching", "installing", "paused")
	equal(t, s.version()+s.call("env", "name", "KEY"), "1new")
	contains(t, shared.run(t, "releases", name), "1 (live)", "added fall; removed crash")
	releases := decode[[]release](t, shared.run(t, "releases", name, "--json"))
	equal(t, fmt.Sprint(releases[0], releases[1].Live), "{2 false {[fall] [crash]}} true")

	check(t, os.RemoveAll(dir))
	contains(t, shared.run(t, "redeploy", name), "installing", "is live at")
	equal(t, s.version(), "2")
	equal(t, slipway(t, shared.variables(), "rollback", name, "latest").code, 2)
}
