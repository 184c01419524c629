//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestWithJSONStdoutHoldsOnlyJSON(t *testing.T) {
	t.Parallel()
	dir := folder(t, fixture(files{".env": "A=1"}))
	name := shared.deploy(t, dir).Name
	for _, args := range [][]string{
		{"plan", dir}, {"ls"}, {"status", name}, {"tools", name}, {"call", name, "log", `{"text": "a line"}`}, {"connect", name},
		{"restart", name}, {"stop", name}, {"start", name}, {"member", "ls"}, {"doctor"}, {"version"},
	} {
		decode[any](t, shared.run(t, append(args, "--json")...))
	}
	shared.awaitLog(t, name, "a line")
	for _, flag := range []string{"--build", "--build=false"} {
		for line := range strings.SplitSeq(strings.TrimSpace(shared.run(t, "logs", name, flag, "--json")), "\n") {
			decode[struct{ Text string }](t, line)
		}
	}
	decode[any](t, shared.run(t, "rm", name, "--json"))
}

func TestToolsAndCall(t *testing.T) {
	t.Parallel()
	name := shared.deploy(t, folder(t, fixture())).Name
	contains(t, shared.run(t, "tools", name), "greet", "recall")
	equal(t, shared.run(t, "call", name, "greet", `{"name": "world"}`), "Hello, world!\n")
	contains(t, shared.fail(t, "call", name, "read", `{"path": "nowhere"}`), "reported an error")
	contains(t, shared.fail(t, "call", name, "greet", "name=world"), "JSON object")
}

func TestAServersTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	name := shared.deploy(t, folder(t, fixture())).Name
	equal(t, shared.run(t, "call", name, "greet", `{"name": "\u001b[2Jyou\r"}`), "Hello, you!\n")
	shared.run(t, "call", name, "log", `{"text": "\u001b]0;title\u0007 seen"}`)
	shared.awaitLog(t, name, "seen")
	lacks(t, shared.run(t, "logs", name), "\x1b", "\a")
}

func TestExitCodesAndMessages(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		env, args []string
		code      int
		want      string
	}{
		"unknown command":  {nil, []string{"deplyo"}, 2, "deploy"},
		"unknown flag":     {nil, []string{"ls", "--jsno"}, 2, "slipway ls --help"},
		"missing argument": {nil, []string{"status"}, 2, "slipway status NAME"},
		"bad twin":         {[]string{"SLIPWAY_FREEZE_AFTER=soon"}, []string{"up"}, 2, "SLIPWAY_FREEZE_AFTER"},
		"bad log level":    {[]string{"LOG_LEVEL=loud"}, []string{"up"}, 1, "debug, info"},
		"no platform":      {nil, []string{"ls"}, 1, "slipway up"},
		"wrong token":      {platform{shared.URL, "slip_wrong"}.variables(), []string{"ls"}, 1, "token"},
		"unknown server":   {shared.variables(), []string{"status", "nobody"}, 1, "nobody"},
		"bad name":         {shared.variables(), []string{"deploy", "acme/x", "--name", "A B"}, 1, "not a valid name"},
		"loader variable":  {shared.variables(), []string{"deploy", "acme/x", "--env", "LD_PRELOAD=x"}, 1, "LD_PRELOAD"},
	} {
		t.Run(name, func(t *testing.T) {
			r := slipway(t, append(c.env, "SLIPWAY_DATA="+t.TempDir()), append(c.args, "--json")...)
			equal(t, r.code, c.code)
			equal(t, r.stdout, "")
			contains(t, r.stderr, c.want)
		})
	}
}
