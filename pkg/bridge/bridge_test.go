package bridge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// These tests script the faults that a real gateway does not make on demand. e2e uses a real one.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type peer struct {
	t     *testing.T
	in    *io.PipeWriter
	lines chan string
	ended chan error
}

func serve(t *testing.T, handle func(http.ResponseWriter, *http.Request, mcp.Message)) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, mcp.Trusted(string(body)))
	}))
	t.Cleanup(server.Close)
	return server
}

func launch(t *testing.T, url string) peer {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	p := peer{t, in, make(chan string, 100), make(chan error, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		p.ended <- Run(ctx, Config{URL: url, Token: "secret", In: stdin, Out: stdout, Warn: func(error) {}})
		stdout.Close()
	}()
	go func() {
		defer close(p.lines)
		for lines := bufio.NewReader(out); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			p.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	t.Cleanup(func() {
		cancel()
		in.Close()
		for range p.lines {
		}
	})
	return p
}

func (p peer) say(line string) { _, _ = io.WriteString(p.in, line+"\n") }

func (p peer) hears(parts ...string) {
	p.t.Helper()
	line := next(p.t, p.lines)
	for _, part := range parts {
		if !strings.Contains(line, part) {
			p.t.Fatalf("no %s in %.300s", part, line)
		}
	}
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived")
	}
	return value
}

func echo(w http.ResponseWriter, _ *http.Request, m mcp.Message) {
	fmt.Fprint(w, mcp.Response(m.ID, m.Params))
}

func refuse(w http.ResponseWriter, status, code int) {
	w.WriteHeader(status)
	fmt.Fprint(w, mcp.Failure("", mcp.Errorf(code, "refused")))
}

func TestLinesPassUnchangedAndBadOnesAreAnswered(t *testing.T) {
	p := launch(t, serve(t, echo).URL)
	p.say("\ufeff" + mcp.Request("9007199254740993", "x/new", `{"n":1e400,"<":"é"}`) + "\r\n \r")
	p.hears(`{"jsonrpc":"2.0","id":9007199254740993,"result":{"n":1e400,"<":"é"}}`)
	p.say("hello")
	p.hears(`"id":null`, "-32700")
	large := `{"a":"` + strings.Repeat("x", mcp.MaxMessage) + `"}`
	p.say(mcp.Request("7", "m", large))
	p.hears(`"id":7`, "32 MiB")
	p.say(`{"method":"m","params":` + large + `,"jsonrpc":"2.0","id":"last"}`)
	p.hears(`"id":"last"`, "32 MiB")

	_, _ = io.WriteString(p.in, mcp.Request("8", "m", "")) // with no line ending
	p.in.Close()
	p.hears(`"id":8,"result"`)
	if err := next(t, p.ended); err != nil {
		t.Error(err)
	}
}

func TestACallThatMayHaveArrivedIsNotRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(http.ResponseWriter)
		want  string
	}{
		"cut off": {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, "-31001"},
		"half an event": {func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: "+mcp.Response("2", "{}")+"\n")
		}, "-31001"},
		"a proxy's 503": {func(w http.ResponseWriter) { http.Error(w, "<html>", http.StatusServiceUnavailable) }, "-31001"},
		"a redirect": {func(w http.ResponseWriter) {
			w.Header().Set("Location", "/other")
			w.WriteHeader(http.StatusTemporaryRedirect)
		}, "SLIPWAY_URL"},
		"a bad token": {func(w http.ResponseWriter) { refuse(w, http.StatusUnauthorized, mcp.CodeUnavailable) }, "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			p := launch(t, serve(t, func(w http.ResponseWriter, r *http.Request, m mcp.Message) {
				if m.Method == "ping" { // leaves a connection to reuse, on which HTTP clients like to retry
					echo(w, r, m)
					return
				}
				calls.Add(1)
				c.fault(w)
			}).URL)
			p.say(mcp.Request("1", "ping", ""))
			p.hears(`"id":1,"result"`)
			p.say(mcp.Request("2", mcp.CallTool, ""))
			p.hears(`"id":2,"error"`, c.want)
			if calls.Load() != 1 {
				t.Errorf("the call arrived %d times", calls.Load())
			}
		})
	}
}

func TestAWaitingCallGoesOnceSlipwayIsBackUnlessCancelled(t *testing.T) {
	var back atomic.Bool
	refused, ran := make(chan string, 1000), make(chan string, 10)
	p := launch(t, serve(t, func(w http.ResponseWriter, r *http.Request, m mcp.Message) {
		switch {
		case m.Method == mcp.Cancelled:
			back.Store(true)
		case m.Method == mcp.CallTool && (m.ID == "2" || !back.Load()):
			refuse(w, http.StatusServiceUnavailable, mcp.CodeUnavailable)
			refused <- m.ID
		default:
			ran <- m.ID
			echo(w, r, m)
		}
	}).URL)
	p.say(mcp.Request("1", "ping", ""))
	p.hears(`"id":1`)
	p.say(mcp.Request("2", mcp.CallTool, ""))
	p.say(mcp.Request("3", mcp.CallTool, ""))
	for next(t, refused) != "3" {
	}
	p.say(mcp.Notification(mcp.Cancelled, `{"requestId":2}`))
	p.hears(`"id":3,"result"`)
	p.in.Close()
	if line := next(t, p.lines); line != "" || len(ran) != 2 {
		t.Errorf("%d calls ran, and then came %q", len(ran), line)
	}
}

func TestAnAbsentSlipwayIsNamed(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, closed.Close()); err != nil {
		t.Fatal(err)
	}
	p := launch(t, "http://"+closed.Addr().String())
	p.say(mcp.Request("1", mcp.Initialize, ""))
	p.hears(`"id":1`, "-31000", "cannot reach slipway")
}

func TestAnEndedSessionIsBegunAgainWithItsSettings(t *testing.T) {
	var current atomic.Int32
	seen := make(chan string, 100)
	p := launch(t, serve(t, func(w http.ResponseWriter, r *http.Request, m mcp.Message) {
		switch id := r.Header.Get(sessionHeader); {
		case r.Method == http.MethodGet:
			refuse(w, http.StatusNotAcceptable, mcp.CodeInvalidRequest)
		case m.Method == mcp.Initialize:
			w.Header().Set(sessionHeader, fmt.Sprint(current.Add(1)))
			echo(w, r, m)
		case id != fmt.Sprint(current.Load()):
			refuse(w, http.StatusNotFound, mcp.CodeInvalidRequest)
		default:
			seen <- strings.Join([]string{id, r.Header.Get(versionHeader), r.Method, m.Method, m.Param("uri").Str}, " ")
			echo(w, r, m)
		}
	}).URL)
	p.say(mcp.Request("1", mcp.Initialize, `{"protocolVersion":"2025-06-18"}`))
	p.hears(`"id":1`)
	for _, step := range [][2]string{{mcp.Subscribe, "a"}, {mcp.Subscribe, "b"}, {mcp.Unsubscribe, "a"}} {
		p.say(mcp.Request("2", step[0], `{"uri":"`+step[1]+`"}`))
		p.hears(`"id":2`)
		next(t, seen)
	}
	current.Add(1)
	p.say(mcp.Request("3", mcp.CallTool, ""))
	p.hears(`"id":3,"result"`)
	p.in.Close()
	for _, want := range []string{"POST resources/subscribe b", "POST tools/call ", "DELETE  "} {
		if got := next(t, seen); got != "3 2025-06-18 "+want {
			t.Errorf("got %q, want %q in session 3", got, want)
		}
	}
}

func TestAListenIsOpenedAgainAndAcknowledgedOnce(t *testing.T) {
	p := launch(t, serve(t, func(w http.ResponseWriter, r *http.Request, m mcp.Message) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, ": hi\r\n\r\ndata:"+mcp.Notification(mcp.Acknowledged, "")+"\r\n\r\n")
		if r.Header.Get("Last-Event-Id") != "" {
			fmt.Fprint(w, "data: "+mcp.Response(m.ID, "\ndata: {}")+"\n\n")
		}
	}).URL)
	p.say(mcp.ModernRequest(mcp.Request("1", mcp.Listen, ""), mcp.Client{}))
	p.hears(mcp.Acknowledged)
	p.hears(mcp.Response("1", "{}"))
}
