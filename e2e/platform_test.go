//go:build linux

package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// patience is how long anything may take on a loaded machine.
const patience = 3 * time.Minute

// platform is all that a user knows of one.
type platform struct{ URL, Token string }

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

func slipway(t *testing.T, env []string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(env...), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("slipway %q: %v\n%s%s", args, err, &stdout, &stderr)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (p platform) variables() []string {
	return []string{"SLIPWAY_URL=" + p.URL, "SLIPWAY_TOKEN=" + p.Token}
}

// run returns the stdout of a command that must succeed.
func (p platform) run(t *testing.T, args ...string) string {
	t.Helper()
	r := slipway(t, p.variables(), args...)
	if r.code != 0 {
		t.Fatalf("slipway %q exited %d\n%s%s", args, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// fail returns the stderr of a command that must exit 1.
func (p platform) fail(t *testing.T, args ...string) string {
	t.Helper()
	r := slipway(t, p.variables(), args...)
	if r.code != 1 {
		t.Fatalf("slipway %q exited %d, want 1\n%s%s", args, r.code, r.stdout, r.stderr)
	}
	return r.stderr
}

// status is spelt out here, not imported, because scripts depend on these names.
type status struct {
	Name, URL, Commit, State, Spec string
	Runtime                        struct{ Name string }
	Deployment                     struct {
		ID, State string
		Error     struct{ Phase, Cause, Next string }
	}
	Instances []struct{ Member, State string }
}

func (p platform) status(t *testing.T, name string) status {
	t.Helper()
	return decode[status](t, p.run(t, "status", name, "--json"))
}

// deploy returns a server that must go live.
func (p platform) deploy(t *testing.T, source string, args ...string) status {
	t.Helper()
	return decode[status](t, p.run(t, append([]string{"deploy", "--json", source}, args...)...))
}

// deployFails checks that a deployment fails in a phase, and that the user is told each of some words and a next step.
func (p platform) deployFails(t *testing.T, args []string, phase string, words ...string) status {
	t.Helper()
	r := slipway(t, p.variables(), append([]string{"deploy", "--json"}, args...)...)
	if r.code != 1 || r.stdout == "" {
		t.Fatalf("deploy exited %d, want a failed deployment\n%s%s", r.code, r.stdout, r.stderr)
	}
	contains(t, r.stderr, append(words, "failed while "+phase, "\nNext: ")...)
	s := p.status(t, decode[status](t, r.stdout).Name)
	equal(t, s.Deployment.State+" "+s.Deployment.Error.Phase, "failed "+phase)
	return s
}

func (p platform) awaitInstance(t *testing.T, name, state string) {
	t.Helper()
	eventually(t, "an instance of "+name+" is "+state, func() bool {
		instances := p.status(t, name).Instances
		return len(instances) == 1 && instances[0].State == state
	})
}

func (p platform) awaitLog(t *testing.T, name, text string) {
	t.Helper()
	eventually(t, name+" logs "+text, func() bool { return strings.Contains(p.run(t, "logs", name), text) })
}

// get sends a request with a token, or none.
func (p platform) get(t *testing.T, path, token string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.URL+path, nil)
	check(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

// endpoint is an entry of a client's configuration.
type endpoint struct {
	Type, URL string
	Headers   map[string]string
}

func parseEndpoint(t *testing.T, configuration, name string) endpoint {
	t.Helper()
	e := decode[struct{ MCPServers map[string]endpoint }](t, configuration).MCPServers[name]
	equal(t, e.Type, "http")
	return e
}

func (p platform) endpoint(t *testing.T, name string, flags ...string) endpoint {
	t.Helper()
	return parseEndpoint(t, p.run(t, append([]string{"connect", name, "--json"}, flags...)...), name)
}

func (p platform) connect(t *testing.T, name string, flags ...string) session {
	t.Helper()
	return p.endpoint(t, name, flags...).connect(t)
}

func (e endpoint) token() string { return strings.TrimPrefix(e.Headers["Authorization"], "Bearer ") }

func (e endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range e.Headers {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (e endpoint) dial(t *testing.T) (session, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: &http.Client{Transport: e, Timeout: patience}}
	s, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err == nil {
		t.Cleanup(func() { s.Close() })
	}
	return session{s, t}, err
}

func (e endpoint) connect(t *testing.T) session {
	t.Helper()
	s, err := e.dial(t)
	check(t, err)
	return s
}

// session is the official SDK's client, connected to a server's URL.
type session struct {
	*mcp.ClientSession
	t *testing.T
}

// try calls a tool with pairs of a name and a value. A tool's own error is an error too.
func (s session) try(tool string, pairs ...any) (string, error) {
	arguments := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i].(string)] = pairs[i+1]
	}
	reply, err := s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, content := range reply.Content {
		text.WriteString(content.(*mcp.TextContent).Text)
	}
	if reply.IsError {
		return "", errors.New(text.String())
	}
	return text.String(), nil
}

func (s session) call(tool string, pairs ...any) string {
	s.t.Helper()
	text, err := s.try(tool, pairs...)
	check(s.t, err)
	return text
}

// refused returns the error of a call that must fail.
func (s session) refused(tool string, pairs ...any) string {
	s.t.Helper()
	text, err := s.try(tool, pairs...)
	if err == nil {
		s.t.Fatalf("%s answered %q, want an error", tool, text)
	}
	return err.Error()
}

// greets checks the tool that the fixture and every example have.
func (s session) greets() {
	s.t.Helper()
	equal(s.t, s.call("greet", "name", "wörld"), "Hello, wörld!")
}

// withToken returns the platform as the holder of a new token sees it.
func (p platform) withToken(t *testing.T, args ...string) platform {
	t.Helper()
	return platform{p.URL, strings.TrimSpace(p.run(t, append([]string{"token", "add"}, args...)...))}
}
