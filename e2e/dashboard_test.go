//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestTheDashboardByLink(t *testing.T) {
	browserTest(t)
	team, b := unique(), newTab(t)
	shared.run(t, "team", "add", team)
	shared.run(t, "member", "add", "lead", "--role", "admin", "--team", team)
	lead := shared.withToken(t, "laptop", "--member", "lead", "--team", team)
	home := shared.URL + "/teams/" + team

	link := strings.TrimSpace(lead.run(t, "dashboard", "--team", team))
	preview, _ := shared.get(t, strings.TrimPrefix(link, shared.URL), "")
	equal(t, preview, http.StatusOK)
	b.open(link)
	b.screenshot("link")
	b.sees("Welcome")
	b.enter("Open the dashboard")
	b.sees("No servers yet", "slipway deploy owner/repo --team "+team)
	equal(t, b.location(), home)
	equal(t, inTab(b, chromedp.Evaluate[string]("document.cookie")), "")
	b.screenshot("empty")

	// Servers appear with no reload, and a commit's message stays text.
	repo := push(t, fixture(), githubtest.Options{})
	commit, err := repo.Commit("main", "Greet <b>warmly</b>", files{"README.md": "Hello"})
	check(t, err)
	lead.deploy(t, repo.source, "--name", "weather", "--team", team)
	lead.fail(t, "deploy", folder(t, files{"README.md": "No server"}), "--name", "notes", "--team", team)
	b.sees("weather", "live", commit[:7], "Greet <b>warmly</b>", "notes", "failed")
	b.screenshot("servers")

	b.open(link)
	b.click("Open the dashboard")
	b.sees("This link has been used")
	b.screenshot("sign-in")

	// Another port is the same site, so the cookie is sent.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><form method="post" action="%s/sign-out"><button>Send</button></form>`, shared.URL)
	}))
	defer other.Close()
	b.open(other.URL)
	b.click("Send")
	b.sees("Another site sent this form")

	b.open(shared.URL + "/teams/default")
	b.sees("Not found")
	b.screenshot("error")
	b.click("Go to your servers")
	b.sees("weather")
	lead.run(t, "token", "rm", "dashboard", "--team", team)
	b.sees("Sign in with a token")

	b.open(home + "?page=1")
	b.fill("token", lead.Token)
	b.click("Sign in with a token")
	b.sees("weather")
	equal(t, b.location(), home+"?page=1")
	contains(t, lead.run(t, "token", "ls", "--team", team), "dashboard")
	b.enter("Account: lead")
	b.tabTo("Sign out")
	b.tabTo("Servers") // which closes the menu
	b.click("lead")
	b.sees("The session ends in 11 hours")
	b.screenshot("account")
	b.click("Sign out")
	b.sees("You are signed out.")
	lacks(t, lead.run(t, "token", "ls", "--team", team), "dashboard")

	b.signIn(shared, "--team", team)
	b.click(team)
	b.click("default")
	b.sees("What the team default")
}

func TestTheDashboardByOIDCOnTheAdminListener(t *testing.T) {
	browserTest(t)
	issuer, admin := startProvider(t), spareAddress(t, "127.0.6.9")
	p := upAlone(t, "--oidc-issuer="+issuer, "--oidc-client-id=slipway", "SLIPWAY_OIDC_CLIENT_SECRET=the client's secret", "--admin-listen="+admin)
	for _, team := range []string{"research", "sales"} {
		p.run(t, "team", "add", team)
	}
	p.run(t, "team", "set", "default", "--group", "staff")
	p.run(t, "team", "set", "research", "--admin-group", "staff")
	person{Subject: "1", Name: "analyst", Groups: []string{"staff"}, issuer: issuer}.save(t)
	b := newTab(t)
	_, err := chromedp.Call(b.ctx, network.SetCookie, network.SetCookieParams{Name: "person", Value: "1", URL: issuer})
	check(t, err)

	b.open(p.URL + "/teams/sales")
	b.click("company account")
	b.sees("Your groups give you no place in \"sales\"; your teams are: default, research")
	b.screenshot("oidc")
	b.open(p.URL + "/sign-in/oidc/finish?state=another&code=theirs")
	b.sees("was not begun in this browser")

	b.open(p.URL + "/teams/research")
	b.click("company account")
	b.sees("analyst", "slipway deploy owner/repo --team research")
	equal(t, b.location(), "http://"+admin+"/teams/research")
	tokens := p.run(t, "token", "ls", "--team", "research")
	contains(t, tokens, "dashboard")
	lacks(t, tokens, "login")

	b.click("research")
	b.screenshot("teams")
	b.click("default")
	b.sees("What the team default", "An admin of the team can deploy one")
	lacks(t, p.run(t, "token", "ls", "--team", "research"), "dashboard")
	b.open(p.URL + "/teams/research")
	b.click("Switch to research")
	b.sees("What the team research")

	public, _, _ := strings.Cut(parseEndpoint(t, p.run(t, "connect", "--json"), "default").URL, "/t/")
	for _, path := range []string{"/", "/sign-in", "/teams/default"} {
		code, _ := platform{URL: public}.get(t, path, "")
		equal(t, code, http.StatusNotFound)
	}
	_, refusal := platform{URL: public}.get(t, "/api/v1/me", "")
	contains(t, refusal, `{"error":{"code":"not_found","message":"the API is not served at this address`)

	// The open page does not hold up a shutdown, and the link that up prints is in no log.
	check(t, p.stop())
	lacks(t, p.log(), "cut off the calls", "code=")
}

func TestUpKeepsItsLinkOutOfAJournal(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	for flag, lines := range map[string]int{"--json=true": 1, "--json=false": 2} {
		var log strings.Builder
		cmd := exec.CommandContext(t.Context(), binary, "up", flag, "--data", data, "--listen", "127.0.0.1:0")
		cmd.Env, cmd.Stderr = environment(withQuickPip(nil)...), &log
		stdout, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		said := bufio.NewScanner(stdout)
		for range lines {
			said.Scan()
		}
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())
		if lacks(t, log.String(), "code="); flag == "--json=true" {
			contains(t, decode[map[string]string](t, said.Text())["sign_in"], "/sign-in/link?code=")
		} else {
			equal(t, said.Text(), "Sign in to the dashboard: run slipway dashboard")
		}
	}
}
