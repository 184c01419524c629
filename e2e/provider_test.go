//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// callback is where MCP clients have the browser sent. It is never fetched.
const callback = "http://127.0.0.1/callback"

// person is someone's entry at the identity provider.
type person struct {
	Subject  string   `json:"sub"`
	Name     string   `json:"name"`
	Groups   []string `json:"groups"`
	Disabled bool     `json:"disabled"`

	issuer string
}

func startProvider(t *testing.T) (issuer string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "node", "testdata/provider.mjs", npmPackage(t, "oidc-provider@9.16.1"))
	var stderr strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("the provider's warnings:\n%s", &stderr)
		}
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http://") {
			return lines.Text()
		}
	}
	t.Fatal("the provider did not start")
	return ""
}

func (who person) save(t *testing.T) person {
	t.Helper()
	entry, err := json.Marshal(who)
	check(t, err)
	response, err := http.Post(who.issuer+"/people", "application/json", bytes.NewReader(entry))
	check(t, err)
	check(t, response.Body.Close())
	return who
}

// browse opens a page as the person, and returns the query that the provider sends them back with.
func (who person) browse(t *testing.T, page string) url.Values {
	t.Helper()
	start, err := url.Parse(page)
	check(t, err)
	jar, err := cookiejar.New(nil)
	check(t, err)
	jar.SetCookies(start, []*http.Cookie{{Name: "person", Value: who.Subject, Path: "/"}})
	var last *url.URL
	browser := http.Client{Jar: jar, Timeout: patience, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if last = r.URL; strings.HasPrefix(last.String(), callback) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := browser.Get(page)
	check(t, err)
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("the browser got %s: %s", response.Status, text)
	}
	return last.Query()
}

// paste gives the official SDK's client a URL and nothing else. It registers itself, and signs in as the person.
func (who person) paste(t *testing.T, address string) (session, error) {
	t.Helper()
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{callback}, TokenEndpointAuthMethod: "none"},
		},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := who.browse(t, args.URL)
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
	})
	check(t, err)
	transport := &mcp.StreamableClientTransport{Endpoint: address, OAuthHandler: handler}
	s, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err == nil {
		t.Cleanup(func() { s.Close() })
	}
	return session{s, t}, err
}

// tokens are what the provider gives a client that asks for a resource and a scope.
func (who person) tokens(t *testing.T, resource, scope string) (access, id string) {
	t.Helper()
	// The example of RFC 7636.
	const verifier, challenge = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
	answer := who.browse(t, who.issuer+"/auth?"+url.Values{
		"client_id": {"editor"}, "redirect_uri": {callback}, "response_type": {"code"}, "resource": {resource}, "scope": {"openid " + scope},
		"code_challenge": {challenge}, "code_challenge_method": {"S256"},
	}.Encode())
	response, err := http.PostForm(who.issuer+"/token", url.Values{
		"client_id": {"editor"}, "redirect_uri": {callback}, "grant_type": {"authorization_code"}, "code": answer["code"], "code_verifier": {verifier},
	})
	check(t, err)
	defer response.Body.Close()
	var reply struct {
		Access string `json:"access_token"`
		ID     string `json:"id_token"`
	}
	check(t, json.NewDecoder(response.Body).Decode(&reply))
	if reply.Access == "" || reply.ID == "" {
		t.Fatalf("the provider gave no tokens for %v", answer)
	}
	return reply.Access, reply.ID
}

// login runs slipway login, and returns the platform as the person then sees it, and all that was said.
func (who person) login(t *testing.T, address string, flags ...string) (theirs platform, said string) {
	t.Helper()
	data := t.TempDir()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"login", address, "--data", data}, flags...)...)
	cmd.Env = environment("BROWSER=true")
	output, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if said += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), who.issuer) {
			who.browse(t, lines.Text())
		}
	}
	if cmd.Wait() == nil {
		theirs = savedLogin(t, data)
	}
	return theirs, said
}
