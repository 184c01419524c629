//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestStopHoldsUntilStartAndRestartReplacesTheProcess(t *testing.T) {
	t.Parallel()
	server := shared.deploy(t, folder(t, fixture()))
	s := shared.connect(t, server.Name)
	s.call("remember", "text", "this")
	first := s.call("boot")

	shared.run(t, "restart", server.Name)
	if s.call("boot") == first {
		t.Error("the process outlived restart")
	}

	shared.run(t, "stop", server.Name)
	equal(t, shared.status(t, server.Name).State, "stopped")
	contains(t, shared.fail(t, "call", server.Name, "boot"), "stopped", "slipway start")

	shared.run(t, "start", server.Name)
	equal(t, s.call("recall"), "this")
	equal(t, shared.status(t, server.Name).Deployment.ID, server.Deployment.ID)
}

func TestACrashedServerAnswersAgain(t *testing.T) {
	t.Parallel()
	s := shared.connect(t, shared.deploy(t, folder(t, fixture())).Name)
	s.refused("crash")
	s.greets()
}

func TestAServerSeesAReadOnlyAppAndNoFileOfTheHost(t *testing.T) {
	t.Parallel()
	dir := folder(t, fixture())
	s := shared.connect(t, shared.deploy(t, dir).Name)
	contains(t, s.refused("write", "path", "/app/new"), "EROFS")
	contains(t, s.refused("read", "path", filepath.Join(dir, "index.js")), "ENOENT")
	s.call("write", "path", "/tmp/new")
	equal(t, s.call("env", "name", "HOME"), "/data")
}

func TestRemovedDataComesBackUnlessPurged(t *testing.T) {
	t.Parallel()
	dir := folder(t, fixture())
	name := shared.deploy(t, dir).Name
	old := shared.endpoint(t, name)
	old.connect(t).call("remember", "text", "this")
	shared.run(t, "rm", name)
	contains(t, shared.fail(t, "status", name), name)
	lacks(t, shared.run(t, "ls"), name)
	if _, err := old.dial(t); err == nil {
		t.Error("a removed server still answers")
	}

	shared.deploy(t, dir, "--restore-data")
	equal(t, shared.connect(t, name).call("recall"), "this")

	shared.run(t, "rm", name, "--purge")
	shared.deploy(t, dir)
	equal(t, shared.connect(t, name).call("recall"), "nothing")
}

func TestStopKeepsTheDirectoryAndRmDeletesIt(t *testing.T) {
	t.Parallel()
	p, marker := up(t), unique()
	name := p.deploy(t, folder(t, fixture()), "--", marker).Name
	p.connect(t, name).greets()

	p.run(t, "stop", name)
	equal(t, len(processesWith("cmdline", marker)), 0)
	if p.mounted("deployments") == 0 {
		t.Error("stop unmounted the release")
	}

	p.run(t, "rm", name)
	eventually(t, "the release is unmounted and deleted", func() bool {
		return len(p.stored("deployments/*/*/*"))+p.mounted("deployments") == 0
	})
}

func TestAnIdleInstanceFreezesAndThaws(t *testing.T) {
	t.Parallel()
	p := up(t, "SLIPWAY_FREEZE_AFTER=200ms")
	p.needCgroups(t)
	name := p.deploy(t, folder(t, fixture())).Name
	s := p.connect(t, name)
	boot := s.call("boot")
	p.awaitInstance(t, name, "frozen")
	equal(t, s.call("boot"), boot)
}

func TestADormantInstanceHasNoProcessAndWakesWithItsData(t *testing.T) {
	t.Parallel()
	p, marker := up(t, "--freeze-after=100ms", "--dormant-after=300ms"), unique()
	name := p.deploy(t, folder(t, fixture()), "--", marker).Name
	s := p.connect(t, name)
	s.call("remember", "text", "this")
	p.awaitInstance(t, name, "dormant")
	eventually(t, "its process has ended", func() bool { return len(processesWith("cmdline", marker)) == 0 })
	equal(t, s.call("recall"), "this")
}

func TestWithNoSandboxAServerSeesTheHost(t *testing.T) {
	t.Parallel()
	p, file := up(t, "--no-sandbox"), filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, []byte("the host's"), 0o600))
	s := p.connect(t, p.deploy(t, folder(t, building("echo built > out"))).Name)
	equal(t, s.call("read", "path", "out"), "built\n")
	equal(t, s.call("read", "path", file), "the host's")
	equal(t, len(processesWith("mountinfo", p.data)), 0)
}

func TestWithNoSandboxTmpfsKeepsTheQuota(t *testing.T) {
	t.Parallel()
	p := up(t, "--no-sandbox", "MCP_USE_TMPFS=true", "--workspace-size=4MiB")
	p.deployFails(t, []string{folder(t, building("head -c 5000000 /dev/zero > big"))}, "building", "over quota")
}
