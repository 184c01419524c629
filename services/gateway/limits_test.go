package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// declare sends the head of a POST, and returns the first reply: 100 if the gateway asks for the body.
func (w *world) declare(length int) (net.Conn, answer) {
	conn, err := net.Dial("tcp", w.http.Listener.Addr().String())
	w.must(err)
	context.AfterFunc(w.Context(), func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", helloPath, w.secret, length)
	w.must(err)
	return conn, w.read(conn)
}

func (w *world) read(conn net.Conn) answer {
	w.must(conn.SetReadDeadline(time.Now().Add(eventually)))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the connection ends with the test
	w.must(err)
	return answer{response, w, bufio.NewReader(response.Body)}
}

func TestTheLimitOnAMessageIsExact(t *testing.T) {
	w := newWorld(t)
	_, got := w.declare(mcp.MaxMessage + 1)
	got.want(http.StatusRequestEntityTooLarge, "error.code", "-32600")
	for _, test := range [][2]int{{4 << 10, 400}, {4<<10 + 1, 400}, {mcp.MaxMessage, 400}, {mcp.MaxMessage + 1, 413}} {
		r := w.request(http.MethodPost, helloPath, "x"+strings.Repeat(" ", test[0]-1))
		r.ContentLength = -1
		w.do(r).want(test[1])
	}
}

func TestLargeMessagesPassWhole(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", echo)
	text := strings.Repeat("0123456789", 300_000)
	r := w.modern(helloPath, mcp.CallTool, `{"name":"echo","text":"`+text+`"}`)
	r.ContentLength = -1
	w.do(r).want(http.StatusOK, "result.params.text", text)
}

func TestAMembersBodiesAreBounded(t *testing.T) {
	w := newWorld(t)
	var conn net.Conn
	var got answer
	for range maxBodies / mcp.MaxMessage {
		conn, got = w.declare(mcp.MaxMessage)
		got.want(http.StatusContinue)
	}
	_, got = w.declare(1 << 20)
	got.want(http.StatusTooManyRequests, "error.code", "-31002")
	w.do(w.modern(helloPath, mcp.Discover, "")).want(http.StatusOK)

	w.must(conn.(*net.TCPConn).CloseWrite())
	w.read(conn).want(http.StatusBadRequest, "error.code", "-32700")
	_, got = w.declare(mcp.MaxMessage)
	got.want(http.StatusContinue)
}

func TestABodyThatNeverComesIsGivenUp(t *testing.T) {
	w := newWorld(t, func(g *Gateway, _ *http.Server) { g.patience.body = 500 * time.Millisecond })
	conn, _ := w.declare(100)
	w.read(conn).want(http.StatusBadRequest, "error.code", "-32700")
}

func TestAMemberAtTheLimitOfCallsCanStillCancel(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	session := w.initialize(helloPath, mcp.Legacy)
	var calling <-chan answer
	var call held
	for range maxOpen {
		calling = w.send(session.call(mcp.CallTool, `{"name":"echo"}`, "Accept", "application/json"))
		call = next(w, far)
	}
	w.do(session.call("ping", "")).want(http.StatusTooManyRequests, "error.code", "-31002", "id", "7")
	w.do(w.modern(helloPath, mcp.Discover, "", "Authorization", "Bearer "+w.mint(store.Token{Team: "acme-id", Member: "bob"}))).want(http.StatusOK)
	w.do(session.request(http.MethodPost, mcp.Notification(mcp.Cancelled, `{"requestId":7}`))).want(http.StatusAccepted)
	call.respond <- ""
	next(w, calling).want(http.StatusAccepted)
	w.do(session.call("ping", "")).want(http.StatusOK)
}

func TestALongCallOutlastsEveryTimeout(t *testing.T) {
	const timeout = 500 * time.Millisecond
	w := newWorld(t, func(g *Gateway, server *http.Server) {
		server.ReadHeaderTimeout, server.ReadTimeout, server.WriteTimeout = eventually, timeout, timeout
		g.patience.body, g.patience.write, g.patience.keepAlive = timeout, timeout, 2*timeout
	})
	far := w.hold("hello")
	calling := w.send(w.modern(helloPath, mcp.CallTool, `{"name":"echo"}`))
	call, stream := next(w, far), next(w, calling)
	for _, want := range []string{": keep-alive\n", "\n", ": keep-alive\n"} {
		line, err := stream.line()
		w.must(err)
		equal(w, line, want)
	}
	call.respond <- mcp.Response("7", "{}")
	stream.want(http.StatusOK, "result", "{}")
}

func TestAStuckClientLosesItsCallAndStallsNobody(t *testing.T) {
	w := newWorld(t, func(g *Gateway, _ *http.Server) { g.patience.write = time.Second })
	far := w.hold("hello")
	calling := w.send(w.modern(helloPath, mcp.CallTool, `{"name":"echo"}`))
	call, flooded := next(w, far), make(chan error, 1)
	go func() {
		var err error
		message := mcp.Notification("notifications/progress", `{"message":"`+strings.Repeat("x", 1<<20)+`"}`)
		for i := 0; i < 500 && err == nil; i++ {
			err = call.emit(message)
		}
		flooded <- err
	}()
	stuck := next(w, calling)

	calling = w.send(w.modern(helloPath, mcp.CallTool, `{"name":"echo"}`))
	next(w, far).respond <- mcp.Response("7", "{}")
	next(w, calling).want(http.StatusOK, "result", "{}")
	if next(w, flooded) == nil {
		t.Fatal("the gateway took 500 MB that nobody read")
	}
	if _, err := io.Copy(io.Discard, stuck.lines); err == nil {
		t.Error("the cut stream looked complete")
	}
}
