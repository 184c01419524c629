//go:build linux

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

const hostileText = `<img src=x onerror="console.error(1)"></textarea>`

// formJS adds a tool with a schema, which answers with the line that it was sent. The lookup asks nobody outside the sandbox.
const formJS = `
require("node:dns").lookup("api.example.com", () => {});
let received;
process.stdin.prependListener("data", (chunk) => (received = String(chunk)));
tools.forecast = () => received;
tools.flood = () => "x".repeat(200000) + "the end";
const list = methods["tools/list"];
methods["tools/list"] = () => ({ tools: list().tools.map((tool) => tool.name != "forecast" ? tool : {
	name: "forecast", description: 'Tells the weather. ` + hostileText + `',
	inputSchema: { type: "object", required: ["city"], properties: {
		city: { type: "string", description: '` + hostileText + `' }, station: { type: "integer" }, days: { type: "number", default: 3 },
		unit: { type: "string", enum: ["celsius", "kelvin"] }, hourly: { type: "boolean" }, tags: { type: "array" },
	} },
}) });`

func TestTheDashboardRunsAServer(t *testing.T) {
	browserTest(t)
	team, b := unique(), newTab(t)
	shared.run(t, "team", "add", team)
	signedInAs := func(name, role string) platform {
		shared.run(t, "member", "add", name, "--role", role, "--team", team)
		return platform{shared.URL, decode[platform](t, shared.run(t, "token", "add", name, "--member", name, "--team", team, "--json")).Token}
	}
	lead, staff := signedInAs("lead", "admin"), signedInAs("staff", "member")
	cli := func(args ...string) string { return lead.run(t, append(args, "--team", team)...) }
	text := func(selector string) string {
		return inTab(b, chromedp.Evaluate[string](`document.querySelector(`+strconv.Quote(selector)+`).textContent`))
	}
	// press finds and clicks in one step, since a live region may be replaced between two.
	press := func(label string) {
		b.do(chromedp.Evaluate[chromedp.Void](`[...document.querySelectorAll("main button")].find(e => e.checkVisibility() && e.textContent == ` + strconv.Quote(label) + `).click()`))
	}
	confirm := func(label string) {
		b.sees(label)
		press(label)
		b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector(":popover-open .primary").click()`))
	}
	home := shared.URL + "/servers/" + team + "/weather"

	repo := push(t, fixture(), githubtest.Options{})
	cli("deploy", repo.source, "--name", "weather", "--egress", "none")
	b.signIn(lead, "--team", team)
	b.open(home)
	b.sees("Release 1", "None yet. Connect a client")
	b.screenshot("server-new")
	b.tabTo("Copy")
	b.do(chromedp.Evaluate[chromedp.Void](`document.activeElement.textContent = "Copied"`)) // as for a moment after Enter
	commit, err := repo.Commit("main", hostileText, files{"index.js": serverJS + formJS})
	check(t, err)
	cli("deploy", repo.source, "--name", "weather")
	b.sees("Release 2", commit[:7], hostileText, "was live", shared.URL+"/t/"+team+"/weather/mcp")

	// The focus outlasts that update. A confirmation takes it, and closes when it leaves.
	equal(t, b.focused(), "Copy")
	b.enter("Stop")
	equal(t, b.focused(), "Cancel")
	b.tabTo("Remove")
	b.enter("Stop")
	b.enter("Stop")

	// Looking starts nothing, and makes no token.
	b.sees("It takes no calls")
	press("Start")
	b.sees("Started.")
	b.click("Tools")
	b.sees("Tells the weather. " + hostileText)
	b.screenshot("server-tools")
	b.click("forecast")
	b.sees("Required, string. "+hostileText, "by default 3")
	b.open(home + "/connect")
	b.sees("Claude Code", "Claude Desktop", "Cursor", "VS Code", "Codex")
	b.screenshot("server-connect")
	lacks(t, cli("status", "weather"), "running")
	lacks(t, cli("token", "ls"), "connect")

	b.click("Cursor")
	b.sees("~/.cursor/mcp.json")
	b.screenshot("server-configuration")
	s := decode[struct{ MCPServers map[string]endpoint }](t, text("#configuration code")).MCPServers["weather"].connect(t)
	s.greets()
	s.refused("read", "path", "/nothing")

	b.open(home + "/tools?tool=forecast")
	b.fill("arg-city", " Zürich "+hostileText+"\rand more")
	b.fill("arg-station", "9007199254740993.")
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("[name=arg-unit]").value = "kelvin"`))
	b.click("Call the tool")
	b.sees("station must be a whole number")
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("[name=arg-station]").value = "9007199254740993"`))
	b.click("Call the tool")
	b.sees("The whole result")
	b.screenshot("server-tool")
	arguments := `{"city":` + strconv.Quote(" Zürich "+hostileText+"\nand more") + `,"station":9007199254740993,"unit":"kelvin"}`
	contains(t, strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(text("#result code")), arguments)
	b.open(home + "/tools?tool=flood")
	b.enter("Call the tool")
	b.sees("the first 50000 of 200008 characters")
	lacks(t, text("main"), "the end")

	b.click("Logs")
	b.sees("The last 200 lines")
	s.call("log", "text", "\x1b[31m"+hostileText)
	b.sees(hostileText)
	b.screenshot("server-logs")
	b.open(home + "/logs?member=staff")
	b.sees("Nothing has been logged")

	b.click("Secrets")
	b.sees("No secrets")
	b.fill("name", "API_KEY")
	b.fill("value", "the server's value")
	b.click("Save for the server")
	b.sees("The server's", "once deployment #3 is live")
	eventually(t, "the secret is in force", func() bool { return s.call("env", "name", "API_KEY") == "the server's value" })
	cli("config", "set", "weather", "member-keys", "API_KEY")
	b.open(home + "/secrets")
	b.do(chromedp.SendKeys(chromedp.CSS(`[action$="/mine"] textarea`), "my own value"))
	b.click("Save for me")
	b.sees("Yours", "Saved, for your next call")
	b.screenshot("server-secrets")
	equal(t, s.call("env", "name", "API_KEY"), "my own value")
	lacks(t, text("html"), "my own value", "the server's value")
	confirm("Remove mine")
	b.sees("Removed your value")
	equal(t, s.call("env", "name", "API_KEY"), "the server's value")

	b.click("Egress")
	b.sees("every connection is denied", "Denied")
	b.screenshot("server-egress")
	press("Allow")
	b.sees("Allowed api.example.com.", "Allowed now")
	contains(t, cli("egress", "ls", "weather"), "Rules: api.example.com\n")

	b.click("Overview")
	b.sees("1 failed", "95th percentile", "running")
	b.screenshot("server")
	boot := s.call("boot")
	press("Restart")
	b.sees("Restarted.")
	lacks(t, s.call("boot"), boot)

	// A member is offered nothing that would be refused, and sees nobody else's calls or log.
	theirs := newTab(t)
	theirs.signIn(staff, "--team", team)
	for tab, buttons := range map[string]string{"": "Copy", "/releases": "", "/egress": "", "/secrets": "Save for me", "/logs": ""} {
		theirs.open(home + tab)
		equal(t, inTab(theirs, chromedp.Evaluate[string](`[...document.querySelectorAll("main button")].map(b => b.textContent).join()`)), buttons)
	}
	theirs.open(home + "/logs")
	theirs.sees("Nothing has been logged")
	theirs.open(home)
	theirs.sees("None yet. Connect a client")

	b.click("Releases")
	b.sees("added flood, forecast", hostileText)
	b.screenshot("server-releases")
	confirm("Roll back")
	theirs.sees("Release 1, with")
	b.open(home + "/releases")
	b.click("Redeploy")
	theirs.sees("Release 6, with") // numbered as its deployment

	b.open(home)
	confirm("Remove")
	b.sees("Removed weather.", "No servers yet")
	theirs.sees("Not found")
}
