package spawner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/spawner"
)

// bare is the fixture with no arguments, and these variables.
func (r *rig) bare(env ...string) deployment.Deployment {
	d := r.built("", "v1")
	if d.Release.Args, d.Release.Env = nil, env; !strings.Contains(strings.Join(env, " "), "ERA=") {
		d.Release.Env = append(env, "ERA=legacy")
	}
	return d
}

func TestTheGateFindsAnHTTPEndpointAndInstancesUseIt(t *testing.T) {
	for name, c := range map[string]struct{ web, era, want string }{
		"one session":     {`{"once":true}`, "legacy", "http /mcp localhost"},
		"stateless":       {`{"stateless":true,"path":"/"}`, "legacy", "http / localhost"},
		"modern":          {`{"stateless":true}`, "modern", "http /mcp localhost"},
		"printed":         {`{"path":"/odd/rpc","print":true}`, "legacy", "http /odd/rpc localhost"},
		"redirected":      {`{"path":"/moved/"}`, "legacy", "http /moved/ localhost"},
		"fussy over Host": {`{"host":"127.0.0.1:"}`, "legacy", "http /mcp 127.0.0.1"},
		"SSE":             {`{"sse":true,"once":true}`, "legacy", "sse /sse localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			found := r.deploy(r.bare("WEB="+c.web, "ERA="+c.era)).Handshake.Start
			host, _, _ := strings.Cut(found.Host, ":")
			equal(r, "start", found.Transport+" "+found.Path+" "+host+found.Extra, c.want)
			r.contains(r.connect("modern").call("who", ""), "v1 ")
			equal(r, "era", r.connect("legacy").call("era", ""), c.era)
		})
	}
}

func TestLargeResultsCrossHTTPUpToTheLimit(t *testing.T) {
	r := start(t)
	for _, web := range []string{`{}`, `{"stateless":true}`, `{"sse":true}`} {
		r.deploy(r.bare("WEB=" + web))
		c := r.connect("legacy")
		first := c.call("who", "")
		equal(r, web, len(c.call("large", `"size":16777216`)), 16<<20)
		r.contains(c.call("large", `"size":35000000`), "error: ", "32 MiB")
		equal(r, "the process", c.call("who", ""), first)
	}
}

const timeTheStop = `let closed = Infinity; process.stdin.resume().on("end", () => closed = Date.now());
	process.on("SIGTERM", () => (console.error(Date.now() - closed < 1500 ? "SIGTERM at once" : "SIGTERM late"), process.exit(0)))`

func TestAnHTTPServerFreezesCrashesSwapsAndStops(t *testing.T) {
	for _, web := range []string{`{}`, `{"sse":true}`} {
		t.Run(web, func(t *testing.T) {
			r := start(t, func(l *spawner.Limits) { l.FreezeAfter = 200 * time.Millisecond })
			r.deploy(r.bare("WEB=" + web))
			c, listener := r.connect("legacy"), r.connect("modern")
			first := c.call("who", "")
			if r.Sandbox.HasCgroups() {
				r.await(deployment.Frozen)
			}
			equal(r, "after a thaw", c.call("who", ""), first)
			c.Capabilities = []byte(`{"roots":{}}`)
			question, asked := c.begin(t.Context(), toolCall("ask", `"method":"roots/list"`))
			c.send(t.Context(), mcp.Response(question.ID, `{"roots":["mine"]}`))
			equal(r, "an answer to the server", text(<-asked), `{"roots":["mine"]}`)
			listener.listen(`"toolsListChanged":true`)
			c.call("grow", "")
			equal(r, "notification", listener.next().Method, mcp.ToolsChanged)

			r.contains(c.call("exit", `"code":3`), "exited with code 3", "last words")
			second := c.call("who", "")
			equal(r, "a new process", strings.HasPrefix(second, "v1 ") && second != first, true)

			_, held := c.begin(t.Context(), toolCall("hold", `"ms":1500`))
			r.deploy(r.bare("WEB="+web, "BEFORE="+timeTheStop))
			equal(r, "the same process after a swap", c.call("who", "") == second, false)
			equal(r, "a call across the swap", text(<-held), second)
			r.change(func(s *deployment.Server) { s.Stopped = true })
			r.await(deployment.Stopped)
			r.eventually("SIGTERM logged", func() bool {
				return strings.Contains(storetest.Log(t, r.Platform, bus.RunLog(r.server, "ada")), "SIGTERM")
			})
			r.contains(storetest.Log(t, r.Platform, bus.RunLog(r.server, "ada")), "SIGTERM at once")
		})
	}
}

func TestALostSessionIsBegunAgainInTheSameProcess(t *testing.T) {
	r := start(t)
	for _, status := range []string{"404", "400"} {
		r.deploy(r.bare(`WEB={"lost":` + status + `}`))
		c := r.connect("legacy")
		c.call("who", "")
		before := c.call("forget", "")
		equal(r, "after "+status, c.call("who", ""), before)
	}
}

func TestAServerThatStopsListeningIsStartedAgain(t *testing.T) {
	r := start(t)
	r.deploy(r.bare(`WEB={"stateless":true}`, "BEFORE=setInterval(() => {}, 1000)"))
	c := r.connect("legacy")
	before := c.call("deafen", "")
	r.contains(c.call("who", ""), "stopped listening")
	after := c.call("who", "")
	equal(r, "a new process", strings.HasPrefix(after, "v1 ") && after != before, true)
}

const otherPort = `require("node:http").createServer((_, response) => response.writeHead(404).end()).listen(3000)`

func TestAStdioServerMayOpenAPortAndBeSlow(t *testing.T) {
	r := start(t)
	slow := `BEFORE=if (process.argv[2]) process.exit(2);` + otherPort + `; const emit = process.stdin.emit.bind(process.stdin), ready = new Promise((r) => setTimeout(r, 4000));
		process.stdin.emit = (...event) => ready.then(() => emit(...event))`
	equal(r, "start", r.deploy(r.bare(slow)).Handshake.Start, deployment.Start{Transport: deployment.Stdio})
	r.contains(r.connect("legacy").call("who", ""), "v1 ")
}

func TestTheGateFindsArgumentsAndTriesThemFirstNextTime(t *testing.T) {
	for extra, otherwise := range map[string]string{
		"stdio":             `process.exit(0)`,
		"--stdio":           `process.argv[2] && process.exit(2); process.env.ERA = "silent";` + otherPort,
		"--transport stdio": `process.exit(2)`,
		"--mode stdio":      `console.error("usage: x [--mode {stdio,http}]"); process.exit(2)`,
		"serve":             `console.log("Commands:\n  serve  Run the server"); process.exit(1)`,
	} {
		t.Run(extra, func(t *testing.T) {
			r := start(t, func(l *spawner.Limits) { l.Handshake = 10 * time.Minute })
			needy := `BEFORE=if (process.argv.slice(2).join(" ") !== "` + extra + `") {` + otherwise + `}`
			d := r.deploy(r.bare(needy))
			equal(r, "start", d.Handshake.Start, deployment.Start{Transport: deployment.Stdio, Extra: extra})
			r.contains(r.connect("legacy").call("who", ""), "v1 ")

			next := r.bare()
			next.Base = &deployment.Pointer{Handshake: d.Handshake}
			equal(r, "from the last release", r.gate(next).Handshake.Start.Extra, extra)
			next = r.bare(needy)
			next.Base, next.Settings.Args = &deployment.Pointer{Handshake: d.Handshake}, []string{"--mine"}
			equal(r, "added to a user's arguments", r.gate(next).Error == nil, false)
		})
	}
}

func TestAHopelessServerReportsItsFirstFailureInTime(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Handshake = 5 * time.Second })
	cause := r.gate(r.bare(`BEFORE=console.error("given " + (process.argv.length - 2)); process.exit(5)`)).Error.Cause
	r.contains(cause, "code 5", "given 0", "stdio, --stdio, --transport stdio")
	deaf := r.built("silent", "v1")
	deaf.Release.Env = []string{"BEFORE=" + otherPort}
	r.contains(r.gate(deaf).Error.Cause, "port 3000", "no MCP endpoint")

	began := time.Now()
	r.contains(r.gate(r.bare("ERA=silent")).Error.Cause, "within 5s", "--transport stdio")
	equal(r, "under three timeouts", time.Since(began) < 3*r.Limits.Handshake, true)
}

func TestWithNoSandboxADeclaredTransportIsReachedByPORT(t *testing.T) {
	r := startWith(t, func(_ *spawner.Config, host *sandbox.Config) { host.Disabled = true })
	d := r.bare(`WEB={}`)
	d.Release.Transport = deployment.HTTP
	r.deploy(d)
	r.contains(r.connect("legacy").call("who", ""), "v1 ")
	r.contains(r.gate(r.bare("BEFORE=process.exit(1)")).Error.Next, "--no-sandbox", "PORT")
}

func TestAVariableThatAServerAsksForIsNamed(t *testing.T) {
	r := start(t)
	complain := `throw new Error("GIVEN_KEY and API_KEY must be set")`
	for _, env := range []string{
		"BEFORE=" + complain,
		"ON_LIST=" + complain,
		`BEFORE=if (process.argv[2] !== "stdio") process.exit(0);` + complain,
	} {
		d := r.bare(env)
		d.Settings.Env = r.sealed("GIVEN_KEY", "value")
		failure := r.gate(d).Error
		equal(r, "next", failure.Next, "slipway secret set fixture API_KEY")
		equal(r, "other arguments tried", strings.Contains(failure.Cause, "--stdio"), false)
	}
}
