package spawner_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/services/spawner"
)

const credential = "Bearer hunter2"

func serveOnLoopback(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// guarded is a server on the official SDK that wants the credential, at /mcp and at /sse.
func guarded(t *testing.T) (url string, sessions func() int) {
	server := sdk.NewServer(&sdk.Implementation{Name: "remote"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "who"}, func(_ context.Context, r *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "session " + r.Session.ID()}}}, nil, nil
	})
	get := func(*http.Request) *sdk.Server { return server }
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(get, nil))
	mux.Handle("/sse", sdk.NewSSEHandler(get, nil))
	mux.Handle("/old", http.RedirectHandler("/mcp", http.StatusPermanentRedirect))
	url = serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != credential {
			http.Error(w, "bad token "+strings.TrimPrefix(given, "Bearer "), http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
	return url, func() (n int) {
		for range server.Sessions() {
			n++
		}
		return n
	}
}

// allow has the server reach these origins and nothing else.
func (r *rig) allow(urls ...string) {
	_, err := r.Store.Servers.Update(r.Context(), r.server, func(server *deployment.Server) error {
		server.Egress = strings.Fields(strings.ReplaceAll(strings.Join(urls, " "), "http://", ""))
		return nil
	})
	r.must(err)
}

func (r *rig) remote(url, authorization string) deployment.Deployment {
	d := deployment.Deployment{ID: deployment.NewID(), Server: r.server, Name: "fixture", Job: deployment.Gate, Release: &deployment.Release{Number: 1, URL: url}}
	d.Settings.Env = r.sealed("Authorization", authorization)
	return d
}

func TestARemoteServerHasOneSessionUntilItIsDormant(t *testing.T) {
	for path, transport := range map[string]string{"/mcp": deployment.HTTP, "/old": deployment.HTTP, "/sse": deployment.SSE} {
		t.Run(path, func(t *testing.T) {
			url, sessions := guarded(t)
			r := startWith(t, func(cfg *spawner.Config, _ *sandbox.Config) {
				cfg.Limits.DormantAfter = 3 * time.Second
			})
			r.allow(url)
			equal(r, "transport", r.deploy(r.remote(url+path, credential)).Handshake.Start.Transport, transport)
			r.eventually("the gate's session closed", func() bool { return sessions() == 0 })
			first := r.connect("legacy").call("who", "")
			r.contains(first, "session ")
			equal(r, "another client's session", r.connect("modern").call("who", ""), first)
			equal(r, "sessions", sessions(), 1)
			r.await(deployment.Running)
			r.await(deployment.Dormant)
			r.eventually("the session closed", func() bool { return sessions() == 0 })
			r.contains(r.connect("legacy").call("who", ""), "session ")
		})
	}
}

func TestARemoteServerIsReachedOnlyAsThePolicyAndItsOriginAllow(t *testing.T) {
	var reached, leaked atomic.Bool
	private := serveOnLoopback(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) })
	other := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key")+r.Header.Get("Authorization")+r.Referer() != "" {
			leaked.Store(true)
		}
		http.Error(w, "the other origin", http.StatusGone)
	})
	mover := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	})
	url, _ := guarded(t)
	r := start(t)
	r.allow(url, mover, other)

	for _, denied := range []string{private, strings.Replace(private, "127.0.0.1", "localhost", 1), mover + "?to=" + private} {
		r.contains(r.gate(r.remote(denied, credential)).Error.Error(), "egress policy", "an operator can run slipway egress add fixture ")
	}
	equal(r, "reached a server that is not allowed", reached.Load(), false)

	d := r.remote(mover+"?to="+other, credential)
	d.Settings.Env["X-Key"] = d.Settings.Env["Authorization"]
	r.contains(r.gate(d).Error.Cause, "410", "the other origin")
	equal(r, "headers went to another origin", leaked.Load(), false)

	r.contains(r.gate(r.remote(url+"/mcp", "Bearer outdated")).Error.Cause, "401", "bad token ***", "--header")
}

func TestACredentialThatExpiresIsReportedAndNotShown(t *testing.T) {
	var expired atomic.Bool
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return sdk.NewServer(&sdk.Implementation{Name: "remote"}, nil) }, nil)
	url := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		if expired.Load() {
			http.Error(w, "expired: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
	r := start(t)
	r.allow(url)
	r.deploy(r.remote(url, credential))
	c := r.connect("legacy")
	r.contains(c.call("none", ""), "unknown tool")
	expired.Store(true)
	r.contains(c.call("none", ""), "401", "expired: ***", "--header")
}
