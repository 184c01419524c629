package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
)

// What a user looks at. The server s0 has the long logs.
var (
	commands = []string{
		"ls", "ls --json", "export", "status s0", "releases s0", "logs s0", "logs s0 --build", "tools s0", "call s0 echo {}",
		"secret ls s0", "egress ls s0", "member ls", "token ls", "team limit ls", "audit",
	}
	pages = []struct{ path, shows string }{
		{"/teams/default", "s0"},
		{"/teams/default/add", "Source"},
		{"/teams/default/members", "admin"},
		{"/teams/default/tokens", "client.json"},
		{"/teams/default/audit", ">Who<"},
		{"/servers/default/s0", "Instances"},
		{"/servers/default/s0/releases", "Redeploy"},
		{"/servers/default/s0/logs", "tool result"},
		{"/servers/default/s0/secrets", "Secrets"},
		{"/servers/default/s0/egress", "public"},
		{"/servers/default/s0/tools", "echo"},
		{"/servers/default/s0/connect", "Connect"},
		{"/servers/default/s0/deployments/2", "the last line"},
	}
)

// fillLogs has a build and an instance each print 100,000 lines, or 20 on the small fleet, no faster than a log takes them.
func (f *fleet) fillLogs(s *stage) error {
	source, lines := filepath.Join(s.dir, "chatty"), 100_000
	if f.size == few {
		lines = 20
	}
	err := cmp.Or(os.CopyFS(source, os.DirFS("bench/testdata/echo")), os.CopyFS(source, os.DirFS("bench/testdata/chatty")),
		os.WriteFile(filepath.Join(source, "slipway.toml"), fmt.Appendf(nil, `build = "node chat.js %d"`, lines), 0o600))
	if err == nil {
		_, err = f.cli(s, "deploy", source, "--name", "s0", "--replace")
	}
	for ; lines > 0 && err == nil; lines -= 1000 {
		_, err = f.api.Call(s.ctx, "s0", slipway.CallRequest{Tool: "print", Arguments: fmt.Appendf(nil, `{"lines":%d}`, min(lines, 1000))})
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

func (f *fleet) command(s *stage, args ...string) (float64, error) {
	return f.timed(s, func() error { _, err := f.cli(s, args...); return err })
}

// apply times a dry run of the fleet's own export.
func (f *fleet) apply(s *stage) (float64, error) {
	file := filepath.Join(s.dir, "servers.toml")
	text, err := f.cli(s, "export")
	if err := cmp.Or(err, os.WriteFile(file, text, 0o600)); err != nil {
		return 0, err
	}
	return f.command(s, "apply", file, "--dry-run")
}

// page times a page of the dashboard.
func (f *fleet) page(s *stage, path, shows string) (float64, error) {
	link, err := f.api.SignInLink(s.ctx)
	if err != nil {
		return 0, err
	}
	session, err := f.api.OpenSession(s.ctx, link.Code)
	request, failed := http.NewRequestWithContext(s.ctx, http.MethodGet, f.url+path, nil)
	if err := cmp.Or(err, failed); err != nil {
		return 0, err
	}
	host := sha256.Sum256([]byte(request.Host))
	request.AddCookie(&http.Cookie{Name: fmt.Sprintf("slipway-%x-session", host[:4]), Value: session.Secret})
	return f.timed(s, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(text), shows) || response.Request.URL.Path != request.URL.Path {
			err = fmt.Errorf("%s answered %s, and does not show %q", response.Request.URL, response.Status, shows)
		}
		return err
	})
}
