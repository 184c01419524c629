//go:build linux

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestSettingsChangeWithNoBuild(t *testing.T) {
	t.Parallel()
	name, secret := unique(), unique()
	needy := fixture(files{"index.js": "if (!process.env.KEY) throw new Error('KEY is missing');\n" + serverJS})
	shared.deployFails(t, []string{folder(t, needy), "--name", name}, "starting", "KEY is missing")

	set := exec.CommandContext(t.Context(), binary, "secret", "set", name, "KEY")
	set.Env, set.Stdin = environment(shared.variables()...), strings.NewReader("\uFEFF"+secret+"\n2\r\n")
	out, err := set.CombinedOutput()
	contains(t, string(out), "release 1", "is live at")
	check(t, err)
	lacks(t, string(out), "installing", secret)
	s := shared.connect(t, name)
	equal(t, s.call("env", "name", "KEY"), secret+"\n2")

	contains(t, shared.fail(t, "secret", "rm", name, "KEY"), "KEY is missing", "the change was not kept")
	equal(t, shared.run(t, "secret", "ls", name), "KEY  server\n")
	contains(t, shared.fail(t, "secret", "set", name, "KEY"), "no value was given")
	lacks(t, shared.fail(t, "secret", "set", name, "KEY", secret), secret)
	lacks(t, shared.fail(t, "secret", "set", name, "sk-"+secret), secret)

	shared.run(t, "config", "set", name, "args", "--", "--units", "two words")
	equal(t, s.call("args"), "--units two words")
	boot := s.call("boot")
	contains(t, shared.run(t, "config", "set", name, "hidden-tools", "greet"), "Nothing was restarted")
	lacks(t, shared.run(t, "tools", name), "greet")
	equal(t, s.call("boot"), boot)
	contains(t, shared.run(t, "config", "ls", name), `["--units" "two words"]`, `["greet"]`)
	contains(t, shared.fail(t, "config", "set", name, "auto-deploy", "push"), "deploy from GitHub")
	contains(t, shared.fail(t, "config", "set", name, "colour", "red"), "no setting")

	shared.run(t, "config", "rm", name, "args", "hidden-tools", "--json")
	equal(t, s.call("args"), "")
	s.greets()
	equal(t, len(decode[[]release](t, shared.run(t, "releases", name, "--json"))), 1)
}
