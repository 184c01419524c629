//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// moody greets, or answers with isError, or holds a call until the next one.
const moody = `
const answer = (id, result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
const text = (text, isError) => ({ content: [{ type: "text", text }], isError });
let held;
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") answer(id, { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "moody", version: "1" } });
  else if (method === "tools/list") answer(id, { tools: ["greet", "sulk", "hold", "release"].map((name) => ({ name, inputSchema: { type: "object" } })) });
  else if (method !== "tools/call") id !== undefined && console.log(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601, message: "no" } }));
  else if (params.name === "greet") answer(id, text("Hello, " + params.arguments.name + "!"));
  else if (params.name === "sulk") answer(id, text("no", true));
  else if (params.name === "hold") (held = id), console.error("holding");
  else answer(held, text("held")), answer(id, text("released"));
});`

// audited returns each record as its member, outcome, and tool or action.
func (p platform) audited(t *testing.T, filters ...string) (summary string) {
	t.Helper()
	type record struct {
		Time                          time.Time
		Member, Outcome, Tool, Action string
	}
	var records []record
	for line := range strings.Lines(p.run(t, append([]string{"audit", "--json"}, filters...)...)) {
		records = append(records, decode[record](t, line))
	}
	if onCluster() { // each process stores its own batches
		slices.SortStableFunc(records, func(a, b record) int { return a.Time.Compare(b.Time) })
	}
	for _, r := range records {
		summary += fmt.Sprintf("%s %s %s; ", r.Member, r.Outcome, r.Tool+r.Action)
	}
	return summary
}

// awaitAudit waits in a cluster, where the control that is asked cannot store other processes' batches early.
func (p *process) awaitAudit(t *testing.T, texts ...string) {
	t.Helper()
	if p.cluster == nil {
		return
	}
	for _, text := range texts {
		eventually(t, "the audit has "+text, func() bool { return strings.Contains(p.run(t, "audit", "--since", "1h"), text) })
	}
}

func TestTheAuditAndTheLimitsOfATeam(t *testing.T) {
	t.Parallel()
	p := up(t, append(github.AppEnv(), "--poll-interval=200ms")...)
	repo := push(t, fixture(files{"index.js": moody}), githubtest.Options{Installed: true})
	name := p.deploy(t, repo.source, "--env", "API_KEY=hush-hush").Name
	p.run(t, "member", "add", "staff")
	mine, theirs := p.connect(t, name), p.connect(t, name, "--member", "staff")

	theirs.greets()
	theirs.refused("sulk")
	contains(t, p.withToken(t, "own", "--member", "staff").fail(t, "stop", name), "takes an admin")
	p.run(t, "audit", "arguments", "on")
	parseEndpoint(t, p.run(t, "connect", "--json", "--member", "staff"), "default").connect(t).refused("nowhere")
	p.awaitAudit(t, "nowhere", "sulk", "staff         "+name+"  greet")
	equal(t, p.audited(t, "--member", "staff"), "staff ok greet; staff tool_error sulk; staff refused POST servers/{server}/stop; staff refused nowhere; ")
	p.run(t, "call", name, "greet", `{"name":"shown"}`)
	p.awaitAudit(t, "shown")
	all := p.run(t, "audit")
	contains(t, all, `{"name":"shown"}`, `"env":["API_KEY"]`, `"repo":"`+name+`"`, "deployment live")
	lacks(t, all, "hush-hush", "wörld")
	for range 100 {
		mine.greets()
	}
	eventually(t, "the audit has every call", func() bool { return strings.Count(p.audited(t, "--member", "admin"), "ok greet") == 101 })
	p.run(t, "call", name, "greet", `{"name":"newest"}`)
	p.awaitAudit(t, "newest")
	tail := strings.Split(strings.TrimSpace(p.run(t, "audit")), "\n")
	equal(t, len(tail), 100)
	contains(t, tail[99], "newest")
	contains(t, p.run(t, "audit", "--since", "1h"), "deployment live", "newest")

	p.run(t, "team", "limit", "set", "servers", "1")
	contains(t, p.fail(t, "deploy", repo.source, "--name", "second"), "limit on servers (1)", "an operator can raise")

	p.run(t, "team", "limit", "set", "instances", "1")
	mine.greets()
	theirs.greets()
	eventually(t, "the idlest instance asleep", func() bool {
		return fmt.Sprint(p.status(t, name).Instances) == "[{admin dormant} {staff running}]"
	})
	var holding sync.WaitGroup
	holding.Go(func() { _, _ = theirs.try("hold") })
	p.awaitLog(t, name, "holding")
	contains(t, mine.refused("greet"), "limit on instances (1)")
	theirs.call("release")
	holding.Wait()

	repo.commit(t, "main", files{"index.js": strings.Replace(moody, "Hello", "Welcome", 1)})
	eventually(t, "a swap at the limit, with no call failing", func() bool { return theirs.call("greet", "name", "you") == "Welcome, you!" })
	contains(t, p.audited(t, "--kind", "change"), " ok push; ")

	if p.run(t, "team", "limit", "set", "memory", "1MiB"); !strings.Contains(p.log(), "no writable cgroup") {
		eventually(t, "no instance awake", func() bool { return !strings.Contains(fmt.Sprint(p.status(t, name).Instances), "running") })
	} else {
		t.Log("NOT TESTED: the limit on memory needs cgroups")
	}
	p.run(t, "team", "limit", "rm", "memory")

	p.run(t, "team", "limit", "set", "calls", "1")
	eventually(t, "a refusal", func() bool {
		_, _ = mine.try("greet")
		_, err := mine.try("greet")
		return err != nil && strings.Contains(err.Error(), "limit on calls (1)")
	})
	check(t, p.stop())
	check(t, p.start())
	contains(t, p.audited(t, "--tool", "greet", "--outcome", "refused"), "admin refused greet; admin refused greet; ")
	equal(t, p.audited(t, "--kind", "loss"), "")
	p.kill()
	check(t, p.start())
	contains(t, p.run(t, "audit", "--kind", "loss"), "did not stop cleanly")
}
