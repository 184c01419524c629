package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestConnectingReachesNoSpawner(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	got := w.do(w.request(http.MethodPost, helloPath, "\ufeff"+mcp.Request("1", mcp.Initialize, "{\r\n\"protocolVersion\":\"1999-01-01\"}"), versionHeader, "1999-01-01"))
	got.want(http.StatusOK, "result.protocolVersion", mcp.Legacy, "result.serverInfo.name", "greeter", "result.instructions", "Be kind.",
		"result.capabilities.tools.listChanged", "true", "result.capabilities.resources", `{"subscribe":true,"listChanged":true}`)
	session := legacy{w, helloPath, got.Header.Get(sessionHeader)}
	w.do(session.request(http.MethodPost, mcp.Notification("notifications/initialized", ""))).want(http.StatusAccepted)
	w.do(session.call("ping", "")).want(http.StatusOK, "result", "{}", "id", "7")
	w.do(session.call(mcp.SetLevel, `{"level":"error"}`)).want(http.StatusOK, "result", "{}")
	w.do(session.call(mcp.SetLevel, `{"level":"loud"}`)).want(http.StatusOK, "error.code", "-32602")
	again := w.do(session.call(mcp.Initialize, `{"protocolVersion":"2025-06-18"}`))
	again.want(http.StatusOK, "result.protocolVersion", "2025-06-18")
	equal(w, again.Header.Get(sessionHeader), session.id)
	equal(w, len(far), 0)
}

func TestAServerWithNoReleaseSaysSo(t *testing.T) {
	w := newWorld(t)
	w.edit("hello", func(s *deployment.Server) { s.Live = nil })
	for _, r := range []*http.Request{w.request(http.MethodPost, helloPath, mcp.Request("1", mcp.Initialize, "")), w.modern(helloPath, mcp.CallTool, `{"name":"echo"}`)} {
		w.do(r).want(http.StatusOK, "error.code", "-31000", "error.message", "hello has no live release; see slipway status hello")
	}
}

func TestASessionSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", echo)
	session := w.initialize(helloPath, mcp.Legacy)
	w.do(session.call(mcp.SetLevel, `{"level":"error"}`)).want(http.StatusOK)
	w.stop()
	w.start()
	const params = `{"name":"echo","novel":[123456789012345678901234567890,1.10]}`
	got := w.do(session.call("vendor/method", params))
	got.want(http.StatusOK, "result.params", params,
		"result.client", `{"connection":"`+session.id+`","capabilities":{"sampling":{}},"info":{"name":"test"},"level":"error"}`)
	equal(w, got.Header.Get("Content-Type"), "application/json")
}

func TestASessionBelongsToOneMemberAndEndpointUntilItEnds(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", echo)
	session := w.initialize(helloPath, mcp.Legacy)
	w.do(session.call("ping", "", sessionHeader, "")).want(http.StatusBadRequest, "id", "7")
	w.do(session.call("ping", "", versionHeader, "1999-01-01")).want(http.StatusBadRequest)
	w.do(session.call("ping", "", sessionHeader, "> *"+strings.Repeat("x", 9000))).want(http.StatusNotFound)
	w.do(session.call("ping", "", "Authorization", "Bearer "+w.mint(store.Token{Team: "acme-id", Member: "bob"}))).want(http.StatusNotFound)
	w.do(legacy{w, teamPath, session.id}.call("ping", "")).want(http.StatusNotFound)
	w.do(session.call("ping", "", "Authorization", "Bearer "+w.mint(store.Token{Team: "acme-id", Member: "ann"}))).want(http.StatusOK)

	stream := w.do(session.request(http.MethodGet, ""))
	w.do(session.request(http.MethodDelete, "")).want(http.StatusNoContent)
	stream.wantEnd()
	w.do(session.call("ping", "")).want(http.StatusNotFound)
	w.start()
	w.do(session.call("ping", "")).want(http.StatusNotFound)
}

func TestUseKeepsASessionFromBeingPruned(t *testing.T) {
	w := newWorld(t)
	sessions := newSessions(w.Platform)
	for _, key := range []string{"bob.a", "ann.a", "ann.b", "ann.c"} {
		w.must(w.Store.Sessions.Put(t.Context(), key, store.Session{Used: time.Now().Add(-2 * touchEvery)}))
	}
	_, err := sessions.get(t.Context(), "ann.a", cacheFor)
	w.must(err)
	w.must(sessions.prune(t.Context(), "ann", 2))
	for key, ended := range map[string]bool{"bob.a": false, "ann.a": false, "ann.b": true, "ann.c": false} {
		_, err := sessions.get(t.Context(), key, 0)
		equal(w, errors.Is(err, errNoSession), ended)
	}
}

func TestAServerRequestAndItsResponseCrossTheGateway(t *testing.T) {
	for path, tool := range map[string]string{helloPath: "echo", teamPath: "hello__echo"} {
		t.Run(path, func(t *testing.T) {
			w := newWorld(t)
			w.deploy("asleep", echoTool)
			far := w.hold("hello")
			session := w.initialize(path, mcp.Legacy)
			calling := w.send(session.call(mcp.CallTool, `{"name":"`+tool+`"}`))
			call := next(w, far)
			w.must(call.emit(mcp.Request(`"s1"`, "sampling/createMessage", "")))
			stream := next(w, calling)
			equal(w, stream.Header.Get("Content-Type"), "text/event-stream")
			equal(w, stream.Header.Get("X-Accel-Buffering"), "no")
			stream.want(http.StatusOK, "id", "s1")

			for _, message := range []string{mcp.Response(`"s1"`, `{"model":"m"}`), mcp.Notification(mcp.Cancelled, `{"requestId":7}`)} {
				w.do(session.request(http.MethodPost, message)).want(http.StatusAccepted)
				told := next(w, far)
				equal(w, told.Message.Raw, message)
				equal(w, told.Client.Connection, call.Client.Connection)
			}
			call.respond <- ""
			stream.wantEnd()
		})
	}
}

func TestACancelledCallEndsAsAnEmptyStream(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	calling := w.send(w.initialize(helloPath, mcp.Legacy).call(mcp.CallTool, `{"name":"echo"}`))
	next(w, far).respond <- ""
	got := next(w, calling)
	equal(w, got.want(http.StatusOK), "")
	equal(w, got.Header.Get("Content-Type"), "text/event-stream")
}

func TestAClientThatTakesNoStreamGetsJSON(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	session := w.initialize(helloPath, mcp.Legacy)
	calling := w.send(session.call(mcp.CallTool, `{"name":"echo"}`, "Accept", "application/json"))
	call := next(w, far)
	equal(w, call.Client.Can("sampling/createMessage"), false)
	w.must(call.emit(mcp.Notification("notifications/progress", "")))
	call.respond <- mcp.Response("7", "{}")
	next(w, calling).want(http.StatusOK, "result", "{}")
	w.do(session.request(http.MethodGet, "", "Accept", "application/json")).want(http.StatusNotAcceptable)
}

func TestALegacyDisconnectCancelsOnlyAfterAWhile(t *testing.T) {
	const grace = 500 * time.Millisecond
	w := newWorld(t, func(g *Gateway, _ *http.Server) { g.patience.detached = grace })
	far := w.hold("hello")
	ctx, disconnect := context.WithCancel(t.Context())
	w.send(w.initialize(helloPath, mcp.Legacy).call(mcp.CallTool, `{"name":"echo"}`).WithContext(ctx))
	call := next(w, far)
	left := time.Now()
	disconnect()
	w.must(call.emit(mcp.Notification("notifications/progress", "")))
	if next(w, call.ctx.Done()); time.Since(left) < grace {
		t.Errorf("cancelled after %v", time.Since(left))
	}
}

func TestBatchesBelongToOneVersion(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", echo)
	note := mcp.Notification("notifications/roots/list_changed", "")
	batch := fmt.Sprintf("[%s,\n%s,5,%s,%s]", mcp.Request("1", "ping", ""), note, mcp.Request(`"b"`, mcp.CallTool, `{"name":"echo"}`), mcp.Request("3", mcp.Initialize, ""))
	session := w.initialize(helloPath, mcp.Batching)
	w.do(session.request(http.MethodPost, batch)).want(http.StatusOK, "#.id", `[1,null,"b",3]`, "1.error.code", "-32600", "2.result.params.name", "echo", "3.error.code", "-32600")
	w.do(session.request(http.MethodPost, "["+note+"]")).want(http.StatusAccepted)
	for body, code := range map[string]string{"[]": "-32600", "[" + strings.Repeat(note+",", maxBatch) + note + "]": "-32600", strings.Repeat("[", 1<<20): "-32700"} {
		w.do(session.request(http.MethodPost, body)).want(http.StatusBadRequest, "error.code", code)
	}
	w.do(w.initialize(helloPath, mcp.Legacy).request(http.MethodPost, batch)).want(http.StatusBadRequest, "error.code", "-32600")
	w.do(w.request(http.MethodPost, helloPath, batch, versionHeader, mcp.Modern)).want(http.StatusBadRequest, "error.code", "-32600")
}
