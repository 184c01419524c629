//go:build linux

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// setUpApp runs github setup and plays the browser. It returns what is printed after the link.
func setUpApp(t *testing.T, data string, flags ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, append([]string{"github", "setup", "--data", data}, flags...)...)
	cmd.Env, cmd.Stderr = environment("SLIPWAY_GITHUB_API_URL="+github.URL), t.Output()
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	printed, link := bufio.NewReader(stdout), ""
	for !strings.Contains(link, "http://") {
		link, err = printed.ReadString('\n')
		check(t, err)
	}
	origin, query, _ := strings.Cut(strings.TrimSpace(link), "/?")
	local := platform{URL: origin}
	for path, want := range map[string]int{"/": 403, "/created?code=theirs&state=guessed": 403, "/created?code=wrong&" + query: 502} {
		code, _ := local.get(t, path, "")
		equal(t, code, want)
	}
	_, page := local.get(t, "/?"+query, "")
	form := regexp.MustCompile(`(?s)action="(.*?)".*name="manifest" value="(.*?)"`).FindStringSubmatch(page)
	landed, err := http.PostForm(html.UnescapeString(form[1]), url.Values{"manifest": {html.UnescapeString(form[2])}})
	check(t, err)
	landed.Body.Close()
	rest, err := io.ReadAll(printed)
	check(t, err)
	check(t, cmd.Wait())
	contains(t, string(rest), landed.Request.URL.String(), "/installations/new")
	return string(rest)
}

func TestGitHubSetupIsAllThatUpNeeds(t *testing.T) {
	t.Parallel()
	p := &process{data: filepath.Join(t.TempDir(), "data"), env: withQuickPip(nil), flags: []string{"--poll-interval=1h"}}
	contains(t, slipway(t, nil, "github", "ls", "--data", p.data).stdout, "slipway github setup")
	contains(t, setUpApp(t, p.data, "--public-url", "http://localhost:7420"), "webhook is off")
	equal(t, github.Manifest().Hook.Active, false)
	contains(t, slipway(t, nil, "github", "setup", "--data", p.data).stderr, "--replace")

	const name = `a "<b>" & c`
	printed := setUpApp(t, p.data, "--replace", "--org", "acme", "--public-url", "https://mcp.example.com/", "--app-name", name)
	m := github.Manifest()
	equal(t, fmt.Sprint([]any{m.Name, m.Organization, m.Public, m.Hook, m.Permissions}),
		"["+name+" acme false {https://mcp.example.com/webhooks/github true} map[checks:read contents:read metadata:read statuses:write]]")
	saved, err := os.Stat(filepath.Join(p.data, "github.json"))
	check(t, err)
	equal(t, saved.Mode().Perm(), 0o600)

	check(t, p.start())
	t.Cleanup(func() { check(t, p.stop()) })
	f := p.deployFollowed(t)
	sha := f.change("second")
	f.send(f.Push("main"))
	f.awaitLive(sha)
	contains(t, fmt.Sprint(githubtest.Delivery{Event: "push", Secret: "wrong"}.Send(t.Context(), p.URL)), "401")

	listed := slipway(t, nil, "github", "ls", "--data", p.data).stdout + slipway(t, nil, "github", "ls", "--json", "--data", p.data).stdout
	contains(t, listed, "acme, selected repositories", `"webhook_secret": true`)
	lacks(t, printed+listed+p.log(), "PRIVATE KEY", github.WebhookSecret)
}
