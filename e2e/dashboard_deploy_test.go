//go:build linux

package e2e

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestTheDashboardAloneDeploysARepositoryAndRunsATeam(t *testing.T) {
	browserTest(t)
	const hostile = `<img src=x onerror="console.error(1)">`
	team, b := unique(), newTab(t)
	shared.run(t, "team", "add", team)
	shared.run(t, "member", "add", "lead", "--role", "admin", "--team", team)
	lead := shared.withToken(t, "laptop", "--member", "lead", "--team", team)

	// The plan knows of one variable. Only starting the server tells of the other.
	repo := push(t, files{"README.md": "Soon"}, githubtest.Options{})
	source := building("node build.js")
	source["build.js"] = fmt.Sprintf("for (let i = 1; i <= 300; i++) console.log(`line ${i}.`); console.log(%q)", "\x1b[31m"+hostile)
	source["slipway.toml"] = `required_env = ["API_KEY"]`
	source["index.js"] = `if (!process.env.REGION_TOKEN) { console.error("Error: REGION_TOKEN is not set"); process.exit(1) }` + "\n" +
		strings.Replace(serverJS, "  boot: ", `  "<i>boot</i>": `, 1)

	b.signIn(lead, "--team", team)
	b.enter("Add your first server")
	b.sees("See the plan")
	b.screenshot("add")
	b.fill("source", repo.source+"\r")
	b.sees("This source cannot be deployed yet", "give the server's folder under Options")
	b.screenshot("no-plan")
	commit, err := repo.Commit("main", "Greet "+hostile, source)
	check(t, err)
	b.fill("name", "weather\r")
	b.sees("Deploy weather", commit[:7], "Greet "+hostile, "index.js", "Why", "API_KEY")
	lacks(t, lead.run(t, "ls", "--team", team), "weather")
	b.screenshot("plan")

	b.fill("env.API_KEY", "first-secret")
	b.fill("variables", "PATH=second-secret")
	b.click("Deploy")
	b.sees("PATH cannot be set")
	lacks(t, b.html(), "first-secret", "second-secret")
	b.fill("env.API_KEY", "first-secret\r")
	b.sees("deployment #1")
	b.screenshot("deploying")
	b.sees("It failed while starting", "needs the variable REGION_TOKEN", "line 300.", hostile, "The last 100 lines")
	lacks(t, b.html(), "line 1.", "[31m", "slipway secret set weather REGION_TOKEN</p>")
	b.screenshot("failed")
	_, whole := lead.visit(t).get(b.location() + "/log")
	contains(t, whole, "line 1.\n", "line 300.\n")

	b.fill("env.REGION_TOKEN", "third-secret\r")
	b.sees("deployment #2", "weather is live", "Connect a client", "<i>boot</i>")
	b.screenshot("live")
	contains(t, b.html(), `href="/servers/`+team+`/weather/connect"`)
	client := lead.connect(t, "weather", "--team", team)
	equal(t, client.call("env", "name", "API_KEY")+" "+client.call("env", "name", "REGION_TOKEN"), "first-secret third-secret")

	b.open(shared.URL + "/teams/" + team + "/add")
	b.fill("source", "https://mcp.invalid/mcp?key=fourth-secret\r") // planned, and never called
	b.sees("nothing is installed or built", "The address, once more")
	lacks(t, b.html(), "fourth-secret")
	b.screenshot("remote")
	b.open(shared.URL + "/teams/" + team + "/add")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#archive"), []string{zipped(t, "notes.zip", fixture())}))
	b.click("Upload and plan")
	b.sees("Deploy notes", "From notes.zip")
	b.enter("Deploy")
	b.sees("notes is live")

	b.click("Members")
	b.sees("Add a member")
	b.fill("name", "analyst\r")
	b.sees("Added analyst")
	b.screenshot("members")
	b.click("Make a token")
	b.sees("Make the token")
	b.fill("name", "tablet\r")
	b.sees("It is shown this once", "For analyst")
	b.screenshot("token")
	analyst := platform{shared.URL, inTab(b, chromedp.Evaluate[string](`document.querySelector(".code code").textContent`))}
	member := analyst.visit(t)
	for _, path := range []string{"/teams/" + team, "/teams/" + team + "/members", "/servers/" + team + "/weather/deployments/1"} {
		code, page := member.get(shared.URL + path)
		equal(t, code, 200)
		lacks(t, page, "Add a server", "Add a member", "Remove", ">Audit<", "line 300.")
	}
	b.click("Back to the tokens")
	b.sees("tablet", "This session")
	lacks(t, b.html(), analyst.Token)
	b.screenshot("tokens")
	b.do(chromedp.Click(chromedp.JSPath(`document.querySelector('[aria-label="Revoke tablet?"]').previousElementSibling`)))
	b.sees("Revoke tablet?")
	b.screenshot("revoke")
	b.do(chromedp.Click(chromedp.CSS(":popover-open .primary")))
	b.sees("Revoked tablet, and 1 token that came of it.")
	analyst.fail(t, "ls", "--team", team)

	b.click("Members")
	b.sees("Add a member")
	b.choose("table", "role", "admin")
	b.click("Change")
	b.sees("analyst now has the role admin")
	b.click("Remove")
	b.do(chromedp.Click(chromedp.CSS(":popover-open .primary")))
	b.sees("Removed analyst")

	b.click("Audit")
	b.sees("DELETE members/{name}", "POST plans")
	b.screenshot("audit")
	contains(t, inTab(b, chromedp.Evaluate[string](`document.querySelector("tbody tr").innerText`)), "DELETE members/{name}")
	lacks(t, b.html(), "-secret")
	for range 50 {
		client.greets()
	}
	eventually(t, "a cluster's gateways have stored the calls", func() bool {
		return strings.Count(lead.run(t, "audit", "--team", team, "--tool", "greet"), "\n") >= 50
	})
	b.fill("server", "weather\r")
	b.sees("greet", "Older")
	b.click("Older")
	b.sees("POST servers", "Newest")
	lacks(t, b.html(), "members/{name}")
	_, lines := lead.visit(t).get(shared.URL + "/teams/" + team + "/audit/download?tool=env")
	equal(t, strings.Count(lines, "\n"), 2)
	for line := range strings.Lines(lines) {
		equal(t, decode[map[string]any](t, line)["tool"], "env")
	}
}

func zipped(t *testing.T, name string, f files) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(folder(t, f))))
	check(t, archive.Close())
	check(t, file.Close())
	return file.Name()
}

func TestPlanReadsAPrivateRepositoryThroughThePlatform(t *testing.T) {
	t.Parallel()
	repo, team := push(t, fixture(), githubtest.Options{Private: true, Installed: true}), unique()
	contains(t, shared.run(t, "plan", repo.source), "index.js")
	shared.run(t, "team", "add", team)
	contains(t, shared.fail(t, "plan", repo.source, "--team", team), "not linked to the team "+team)
}
