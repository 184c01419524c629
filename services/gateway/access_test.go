package gateway

import (
	"net/http"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func stop(s *deployment.Server)   { s.Stopped = true }
func start(s *deployment.Server)  { s.Stopped = false }
func share(s *deployment.Server)  { s.Live.Settings.Shared = true }
func remove(s *deployment.Server) { s.Removed = &deployment.Removal{} }

func TestEveryRequestNeedsAToken(t *testing.T) {
	w := newWorld(t)
	session := w.initialize(helloPath, mcp.Legacy)
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		for _, authorization := range []string{"", "Bearer slip_wrong", "Basic " + w.secret} {
			got := w.do(session.request(method, "", "Authorization", authorization))
			got.want(http.StatusUnauthorized)
			equal(w, got.Header.Get("WWW-Authenticate"), `Bearer realm="slipway"`)
		}
	}
}

func TestWhatATokenMayNotCallLooksLikeWhatDoesNotExist(t *testing.T) {
	w := newWorld(t)
	w.deploy("other", echoTool)
	w.deploy("gone", echoTool)
	w.edit("gone", remove)
	narrow := "Bearer " + w.mint(store.Token{Team: "acme-id", Member: "ann", Servers: []string{idOf("other")}})
	foreign := "Bearer " + w.mint(store.Token{Team: "rival-id", Member: "bob"})
	missing := w.do(w.modern("/t/acme/nothing/mcp", mcp.Discover, "")).want(http.StatusNotFound)
	for _, r := range []*http.Request{
		w.modern("/t/nobody/mcp", mcp.Discover, ""),
		w.modern("/t/acme/gone/mcp", mcp.Discover, ""),
		w.modern(helloPath, mcp.Discover, "", "Authorization", narrow),
		w.modern(helloPath, mcp.Discover, "", "Authorization", foreign),
		w.modern(teamPath, mcp.Discover, "", "Authorization", foreign),
	} {
		equal(w, w.do(r).want(http.StatusNotFound), missing)
	}
	w.do(w.modern(teamPath, mcp.ListTools, "", "Authorization", narrow)).want(http.StatusOK, "result.tools.#.name", `["other__echo"]`)
	w.do(w.modern(teamPath, mcp.CallTool, `{"name":"hello__echo"}`, "Authorization", narrow)).
		want(http.StatusOK, "error.message", `nothing here is named "hello__echo"; see tools/list`)
	operator := "Bearer " + w.mint(store.Token{Member: "root", Role: store.RoleOperator})
	w.do(w.modern(teamPath, mcp.ListTools, "", "Authorization", operator)).want(http.StatusOK, "result.tools.#.name", `["hello__echo","other__echo"]`)
}

func TestDeletingATokenEndsWhatItHasOpen(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	session := w.initialize(helloPath, mcp.Legacy)
	opening := w.send(session.request(http.MethodGet, ""))
	next(w, far).acknowledge(w)
	stream := next(w, opening)
	calling := w.send(session.call(mcp.CallTool, `{"name":"echo"}`))
	call := next(w, far)

	w.must(w.Store.Tokens.Delete(t.Context(), access.Key(w.secret)))
	stream.wantEnd()
	next(w, calling).want(http.StatusOK, "error.message", "the call may have run, but the token was revoked; get another from an admin of your team")
	next(w, call.ctx.Done())
	w.do(session.call("ping", "")).want(http.StatusUnauthorized)
}

func TestOnlyListedOriginsMayCall(t *testing.T) {
	w := newWorld(t)
	for _, origin := range []string{"https://slip.example", "http://localhost:6274"} {
		got := w.do(w.modern(helloPath, mcp.Discover, "", "Origin", origin))
		got.want(http.StatusOK)
		equal(w, got.Header.Get("Access-Control-Allow-Origin"), origin)
		got = w.do(w.request(http.MethodOptions, helloPath, "", "Origin", origin, "Authorization", "", "Access-Control-Request-Headers", "authorization"))
		got.want(http.StatusNoContent)
		equal(w, got.Header.Get("Access-Control-Allow-Headers"), "authorization")
	}
	for _, origin := range []string{"http://slip.example", "https://slip.example.evil.example", "null", w.http.URL} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete, http.MethodOptions} {
			w.do(w.request(method, helloPath, "", "Origin", origin)).want(http.StatusForbidden, "error.code", "-32600")
		}
	}
	for _, origin := range []string{"*", "example.com", "https://*.example.com", ""} {
		if _, err := New(Config{Origins: []string{origin}}); err == nil {
			t.Errorf("%q was taken for an origin", origin)
		}
	}
}
