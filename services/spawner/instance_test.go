package spawner_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/spawner"
)

func (r *rig) awaitLog(parts ...string) {
	r.Helper()
	for _, part := range parts {
		r.eventually(part+" in the log", func() bool {
			return strings.Contains(storetest.Log(r.T, r.Platform, bus.RunLog(r.server, "*")), part)
		})
	}
}

func TestCallsThatArriveTogetherStartOneProcessPerMember(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	answers := make([]string, 20)
	var wg sync.WaitGroup
	for n := range answers {
		wg.Go(func() { answers[n] = r.connect("legacy").call("who", "") })
	}
	wg.Wait()
	r.contains(answers[0], "v1 ")
	for _, answer := range answers {
		equal(r, "process", answer, answers[0])
	}
	ada, bob := r.connect("legacy"), r.connect("legacy")
	bob.member = "bob"
	ada.call("write", `"path":"/data/mine","text":"ada's"`)
	r.contains(bob.call("read", `"path":"/data/mine"`), "ENOENT")

	shared := r.built("legacy", "v2")
	shared.Settings.Shared = true
	r.deploy(shared)
	equal(r, "shared process", ada.call("who", ""), bob.call("who", ""))
	r.await(deployment.Dormant)
}

func TestTheReleaseIsReadOnlyWithItsDependenciesInPlace(t *testing.T) {
	r := start(t)
	d := r.built("legacy", "v1")
	d.Release.Layers = append(d.Release.Layers, r.layer(map[string]string{"node_modules/left/pad": "pad"}, "node_modules"))
	d.Settings.Env = r.sealed("TOKEN", "two\nlines of it")
	r.deploy(d)
	c := r.connect("legacy")
	equal(r, "dependency", c.call("read", `"path":"node_modules/left/pad"`), "pad")
	equal(r, "variable", c.call("env", `"name":"TOKEN"`), "two\nlines of it")
	equal(r, "home", c.call("env", `"name":"HOME"`), "/data")
	r.contains(c.call("write", `"path":"node_modules/x","text":""`), "EROFS")
	r.contains(c.call("write", `"path":"/app/x","text":""`), "EROFS")
	c.call("print", `"text":"it is lines of it"`)
	r.awaitLog("writable in slipway.toml", "it is ***")
}

func TestWritablePathsAreSeededOnceAndKept(t *testing.T) {
	r := start(t)
	deploy := func(version string) {
		d := r.built("legacy", version)
		d.Release.Writable = []string{"state", "logs/today", "notes.json"}
		r.deploy(d)
	}
	deploy("v1")
	c := r.connect("legacy")
	equal(r, "seed", c.call("read", `"path":"state/seed"`), "sown")
	r.contains(c.call("read", `"path":"notes.json"`), "ENOENT")
	paths := []string{"state/seed", "logs/today/1", "notes.json"}
	for _, path := range paths {
		equal(r, path, c.call("write", `"path":"`+path+`","text":"mine"`), "written")
	}
	deploy("v2")
	for _, path := range paths {
		equal(r, path, c.call("read", `"path":"/app/`+path+`"`), "mine")
	}
}

func TestIdleInstancesSleepAndListingDoesNotWakeThem(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.FreezeAfter, l.DormantAfter = 100*time.Millisecond, 3*time.Second })
	if !r.Sandbox.HasCgroups() {
		t.Skip("SKIPPED: freezing needs a writable cgroup")
	}
	r.deploy(r.built("legacy", "v1"))
	c, listener := r.connect("legacy"), r.connect("legacy")
	listener.listen(`"toolsListChanged":true`)
	first := c.call("hold", `"ms":500`) // it would never end if the process slept meanwhile
	r.await(deployment.Frozen)
	since := r.instance().Since
	list := func() mcp.Message { return c.send(t.Context(), mcp.Request("1", mcp.ListTools, "")) }
	equal(r, "tools from the catalog", gjson.Get(list().Result, "tools.#").Int(), 2)
	equal(r, "frozen since", r.instance().Since, since)
	equal(r, "process after a thaw", c.call("who", ""), first)

	c.call("grow", "")
	equal(r, "notification", listener.next().Method, mcp.ToolsChanged)
	r.await(deployment.Frozen)
	for range 2 {
		equal(r, "tools after a change", gjson.Get(list().Result, "count").Int(), 3)
	}

	r.await(deployment.Dormant)
	equal(r, "notification", listener.next().Method, mcp.ToolsChanged)
	equal(r, "directories kept", len(r.volumes()), 1)
	if again := c.call("who", ""); again == first || !strings.HasPrefix(again, "v1 ") {
		t.Errorf("after dormancy %q answered, and before it %q", again, first)
	}
}

func TestADroppedDirectoryComesBackFromTheStore(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Directories = 1 })
	r.deploy(r.built("legacy", "v1"))
	r.eventually("the directory dropped", func() bool { return len(r.volumes()) == 0 })
	r.contains(r.connect("legacy").call("who", ""), "v1 ")
}

func TestACrashFailsItsCallAtOnceAndTheNextOneWaitsForTheRestart(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Process.Memory = 128 << 20 })
	r.deploy(r.built("legacy", "v1"))
	c := r.connect("legacy")
	response := c.send(t.Context(), toolCall("exit", `"code":3`))
	crashed := time.Now()
	equal(r, "code", gjson.Get(response.Error, "code").Int(), mcp.CodeInterrupted)
	r.contains(text(response), "code 3", "last words")
	r.contains(c.call("who", ""), "v1 ")
	if waited := time.Since(crashed); waited < 900*time.Millisecond {
		t.Errorf("restarted after %v", waited)
	}
	if !r.Sandbox.HasCgroups() {
		t.Skip("SKIPPED: the memory limit needs a writable cgroup")
	}
	r.contains(c.call("hog", ""), "out of memory", "128 MiB")
}

func TestAFourthCrashIsFinalUntilARestart(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	c := r.connect("legacy")
	for range 4 {
		r.contains(c.call("exit", `"code":1`), "during the call")
	}
	r.await(deployment.Crashed)
	r.contains(c.call("who", ""), "crashed 4 times", "slipway restart fixture", "last words")
	r.change(func(s *deployment.Server) { s.Restarts++ })
	r.contains(c.call("who", ""), "v1 ")
}

func TestDataOverItsQuotaEndsTheProcess(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Data = 1 << 20 })
	r.deploy(r.built("legacy", "v1"))
	c := r.connect("legacy")
	r.contains(c.call("fill", ""), "over quota", "1.0 MiB")
	equal(r, "clearing it", c.call("write", `"path":"/data/big","text":""`), "written")
}

func TestDataOutlivesEverythingButAPurge(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Stop = 400 * time.Millisecond })
	r.deploy(r.built("legacy", "v1"))
	c := r.connect("legacy")
	c.call("write", `"path":"/data/kept","text":"kept"`)
	c.call("stubborn", "")
	r.change(func(s *deployment.Server) { s.Stopped = true })
	r.await(deployment.Stopped)
	r.contains(c.call("who", ""), "is stopped")
	equal(r, "directories while stopped", len(r.volumes()), 1)

	r.change(func(s *deployment.Server) { s.Stopped = false })
	r.stop()
	r.run()
	equal(r, "data", c.call("read", `"path":"/data/kept"`), "kept")

	kept := filepath.Join(r.Dir, "data", r.server, "ada", "kept")
	r.change(func(s *deployment.Server) { s.Removed = &deployment.Removal{} })
	r.await(deployment.Stopped)
	r.eventually("the directory unmounted", func() bool { return len(r.volumes()) == 0 })
	_, err := os.Stat(kept)
	r.must(err)
	r.change(func(s *deployment.Server) { s.Removed.Purge = true })
	r.await("")
	_, err = os.Stat(kept)
	equal(r, "purged", os.IsNotExist(err), true)
}
