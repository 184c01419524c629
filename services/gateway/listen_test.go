package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const subscription = "params." + mcp.MetaSubscription

func TestAModernStreamOutlivesTheRelays(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	opening := w.send(w.modern(helloPath, mcp.Listen, `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["a:1","a:2"]}}`))
	relayed := next(w, far)
	w.must(relayed.emit(mcp.Notification(mcp.Acknowledged, `{"notifications":{"resourceSubscriptions":["a:1"]}}`)))
	stream := next(w, opening)
	stream.want(http.StatusOK, "method", mcp.Acknowledged, subscription, "7", "params.notifications", `{"toolsListChanged":true,"resourceSubscriptions":["a:1"]}`)
	wantNothingBeforeAnUpdate := func() {
		w.must(relayed.emit(mcp.Notification(mcp.ResourceUpdated, `{"uri":"a:1"}`)))
		stream.want(http.StatusOK, "method", mcp.ResourceUpdated, subscription, "7", "params.uri", "a:1")
	}
	listenAgain := func() {
		relayed.respond <- ""
		relayed = next(w, far).acknowledge(w)
	}
	listenAgain()
	wantNothingBeforeAnUpdate()

	w.deploy("hello", sqlTool) // which the spawner announces
	w.must(relayed.emit(mcp.Notification(mcp.ToolsChanged, "")))
	stream.want(http.StatusOK, "method", mcp.ToolsChanged)
	listenAgain()
	wantNothingBeforeAnUpdate()

	w.deploy("hello", echoTool) // which it dies before announcing
	listenAgain()
	stream.want(http.StatusOK, "method", mcp.ToolsChanged, subscription, "7")
	wantNothingBeforeAnUpdate()

	w.edit("hello", remove)
	stream.want(http.StatusOK, "id", "7", "result.resultType", "complete", "result."+mcp.MetaSubscription, "7")
	next(w, relayed.ctx.Done())
}

func TestAStreamWaitsForAStoppedServer(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	w.edit("hello", stop)
	stream := w.do(w.initialize(helloPath, mcp.Legacy).request(http.MethodGet, ""))
	w.deploy("hello", sqlTool)
	w.edit("hello", start)
	next(w, far).acknowledge(w)
	for _, method := range []string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged} {
		stream.want(http.StatusOK, "method", method, "params", "{}")
	}
}

func TestASessionsNewestStreamHasItsSubscriptions(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	session := w.initialize(helloPath, mcp.Legacy)
	for _, step := range [][3]string{
		{mcp.Subscribe, "a:1", `"result":{}`}, {mcp.Subscribe, "a:2", `"result":{}`}, {mcp.Subscribe, "a:2", `"result":{}`},
		{mcp.Subscribe, "a:3", `"error":{"code":1,"message":"no"}`}, {mcp.Unsubscribe, "a:1", `"result":{}`},
	} {
		calling, response := w.send(session.call(step[0], `{"uri":"`+step[1]+`"}`)), `{"jsonrpc":"2.0","id":7,`+step[2]+`}`
		next(w, far).respond <- response
		equal(w, next(w, calling).want(http.StatusOK), response)
	}
	w.do(session.call(mcp.Subscribe, `{"uri":"`+strings.Repeat("x", maxURI+1)+`"}`)).want(http.StatusOK, "error.code", "-32602")

	opening := w.send(session.request(http.MethodGet, ""))
	first := next(w, far).acknowledge(w)
	old := next(w, opening)
	opening = w.send(session.request(http.MethodGet, ""))
	second := next(w, far).acknowledge(w)
	equal(w, second.Message.Params, `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":["a:2"]}}`)
	old.wantEnd()
	next(w, first.ctx.Done())
	update := mcp.Notification(mcp.ResourceUpdated, `{"uri":"a:2"}`)
	w.must(second.emit(update))
	equal(w, next(w, opening).want(http.StatusOK), update)
}

func TestAResumedStreamMakesUpForTheGap(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", echo)
	session := w.initialize(helloPath, mcp.Legacy)
	first, err := w.do(session.request(http.MethodGet, "")).line()
	w.must(err)
	id, primed := strings.CutPrefix(strings.TrimSpace(first), "id: ")
	equal(w, primed, true)
	stream := w.do(session.request(http.MethodGet, "", "Last-Event-ID", id))
	if second, _ := stream.line(); second == first {
		t.Errorf("both streams began with %q", first)
	}
	stream.want(http.StatusOK, "method", mcp.ToolsChanged)
}

func TestATeamsStreamTellsOfServersThatComeAndGo(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", echo)
	far := w.hold("late")
	stream := w.do(w.modern(teamPath, mcp.Listen, `{"notifications":{"toolsListChanged":true,"resourcesListChanged":true}}`))
	stream.want(http.StatusOK, "params.notifications", `{"toolsListChanged":true}`)
	w.deploy("late", echoTool)
	stream.want(http.StatusOK, "method", mcp.ToolsChanged)
	relayed := next(w, far).acknowledge(w)
	w.must(relayed.emit(mcp.Notification(mcp.ToolsChanged, `{"from":"late"}`)))
	stream.want(http.StatusOK, "params.from", "late", subscription, "7")
	w.edit("late", stop)
	stream.want(http.StatusOK, "method", mcp.ToolsChanged)
	next(w, relayed.ctx.Done())
}

func TestAStreamOpensThoughNoSpawnerAnswers(t *testing.T) {
	w := newWorld(t, func(g *Gateway, _ *http.Server) { g.patience.aside = 50 * time.Millisecond })
	w.do(w.modern(helloPath, mcp.Listen, `{"notifications":{"toolsListChanged":true}}`)).want(http.StatusOK, "method", mcp.Acknowledged)
}

func TestDrainingEndsStreamsAndSparesCalls(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	session := w.initialize(helloPath, mcp.Legacy)
	opening := w.send(session.request(http.MethodGet, ""))
	next(w, far).acknowledge(w)
	stream := next(w, opening)
	calling := w.send(session.call(mcp.CallTool, `{"name":"echo"}`))
	call := next(w, far)

	w.gateway.Drain()
	shut := make(chan error, 1)
	go func() { shut <- w.http.Config.Shutdown(t.Context()) }()
	stream.wantEnd()
	call.respond <- mcp.Response("7", "{}")
	next(w, calling).want(http.StatusOK, "result", "{}")
	w.must(next(w, shut))
}
