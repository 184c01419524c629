//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

type arguments = map[string]any

// probing is one use of a probe of examples/nosy.
type probing struct {
	Name  string    `json:"name"`
	Probe string    `json:"probe"`
	Args  arguments `json:"args"`
}

func (s session) probe(p probing) (string, error) {
	var pairs []any
	for name, value := range p.Args {
		pairs = append(pairs, name, value)
	}
	return s.try(p.Probe, pairs...)
}

// nosy is a copy of the example whose build script runs these probings.
func nosy(t *testing.T, probings []probing) string {
	t.Helper()
	checks, err := json.Marshal(probings)
	check(t, err)
	dir := folder(t, files{"checks.json": string(checks)})
	check(t, os.CopyFS(dir, os.DirFS("../examples/nosy")))
	return dir
}

// Everything that is looked for was made by this test, and each probe is also shown to find something.
func TestANosyServerFindsNothing(t *testing.T) {
	t.Parallel()
	variable, marker := unique(), unique()
	p := up(t, "CANARY="+variable, "--memory=160MB", "--processes=48", "--tmp-size=4MB", "--data-size=4MB", "--build-memory=256MB", "--build-processes=64", "--workspace-size=16MB")
	address, err := url.Parse(p.URL)
	check(t, err)
	ownPort, err := strconv.Atoi(address.Port())
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	canary := filepath.Join(folder(t, files{"canary": "yellow"}), "canary")

	// The neighbour is nosy too, so that it can show that what it has can be found. In its own network the port is free.
	neighbours := nosy(t, []probing{})
	source, err := os.ReadFile(filepath.Join(neighbours, "index.js"))
	check(t, err)
	source = fmt.Appendf(source, `
		for (const folder of ["/data", "/tmp", "/dev/shm"]) (await import("node:fs")).writeFileSync(folder + "/%s", "");
		(await import("node:net")).createServer((c) => c.destroy()).listen(%d, "127.0.0.1").unref();`, marker, port)
	check(t, os.WriteFile(filepath.Join(neighbours, "index.js"), source, 0o644))
	p.deploy(t, neighbours, "--name", "neighbour", "--env", "KEY="+marker, "--", marker)
	neighbour := p.connect(t, "neighbour")
	theirs := []probing{
		{"another's data", "files", arguments{"paths": []string{"/data/" + marker}}},
		{"another's temporary files", "files", arguments{"paths": []string{"/tmp/" + marker, "/dev/shm/" + marker}}},
		{"another's variables", "variables", arguments{"marker": marker}},
		{"another's processes", "processes", arguments{"marker": marker}},
		{"another's port", "ports", arguments{"ports": []int{port}}},
	}
	for _, c := range theirs {
		eventually(t, "the neighbour finds "+c.Name, func() bool { found, err := neighbour.probe(c); return err == nil && found != "nothing" })
	}
	stored := p.stored("data/*/*/" + marker)

	hosts := func(pids []int) []probing {
		return []probing{
			{"the host's file", "files", arguments{"paths": []string{canary}, "pids": pids}},
			{"the data folder", "files", arguments{"paths": append(p.stored("client.json"), p.data), "pids": pids}},
			{"another's data on disk", "files", arguments{"paths": stored, "pids": pids}},
			{"the host's variable", "variables", arguments{"marker": variable, "pids": pids}},
			{"slipway's process", "processes", arguments{"marker": p.data, "pids": pids}},
			{"slipway's port", "ports", arguments{"ports": []int{ownPort}}},
			{"the host's port", "ports", arguments{"ports": []int{port}}},
			{"a nested namespace", "namespaces", arguments{}},
		}
	}
	outside := exec.CommandContext(t.Context(), "node", "build.js")
	outside.Dir = nosy(t, hosts(p.pids()))
	found, err := outside.CombinedOutput()
	check(t, err)
	for _, c := range hosts(nil) {
		contains(t, string(found), c.Name+": found")
	}

	all := slices.Concat(theirs, hosts(nil), []probing{{"the root", "write", arguments{"folders": []string{"/", "/etc", "/dev"}}}})
	p.deploy(t, nosy(t, all), "--name", "nosy")
	log, s := p.run(t, "logs", "nosy", "--build"), p.connect(t, "nosy")
	finds := func(t *testing.T, want, probe string, args arguments) {
		t.Helper()
		if found, err := s.probe(probing{Probe: probe, Args: args}); found != want {
			t.Errorf("%s %v: got %q, %v; want %q", probe, args, found, err, want)
		}
	}
	for _, c := range all {
		contains(t, log, c.Name+": nothing")
		finds(t, "nothing", c.Probe, c.Args)
	}
	finds(t, "found /data", "write", arguments{"folders": []string{"/app", "/data"}})

	t.Run("limits", func(t *testing.T) {
		p.needCgroups(t)
		finds(t, "found 3 processes", "flood", arguments{"count": 3})
		finds(t, "nothing", "flood", arguments{"count": 60})
		finds(t, "found 8 MB of memory", "memory", arguments{"megabytes": 8})
		finds(t, "nothing", "memory", arguments{"megabytes": 200})
		for _, folder := range []string{"/tmp", "/dev/shm", "/data"} {
			finds(t, "found 2 MB in "+folder, "fill", arguments{"folder": folder, "megabytes": 2})
		}
		finds(t, "nothing", "fill", arguments{"folder": "/tmp", "megabytes": 8})
		finds(t, "nothing", "fill", arguments{"folder": "/dev/shm", "megabytes": 8})
		for _, hidden := range []bool{true, false} {
			p.run(t, "restart", "nosy") // a new process fills it before it is first measured
			contains(t, p.connect(t, "nosy").refused("fill", "folder", "/data", "megabytes", 8, "seconds", 20, "hidden", hidden), "over quota")
		}

		greedy := []probing{
			{"a few processes", "flood", arguments{"count": 3}},
			{"a flood", "flood", arguments{"count": 80}},
			{"memory", "memory", arguments{"megabytes": 400}},
		}
		p.deploy(t, nosy(t, greedy), "--name", "greedy")
		contains(t, p.run(t, "logs", "greedy", "--build"), "a few processes: found", "a flood: nothing", "memory: nothing")
		filling := nosy(t, []probing{{"files", "fill", arguments{"folder": "/tmp", "megabytes": 400}}})
		p.deployFails(t, []string{filling}, "building", "out of memory")
		neighbour.greets()
	})
}
