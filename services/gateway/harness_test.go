package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	eventually = 30 * time.Second
	helloPath  = "/t/acme/hello/mcp"
	teamPath   = "/t/acme/mcp"
	echoTool   = `{"name":"echo","inputSchema":{"type":"object"}}`
)

// world is the team acme, its member ann and its server hello, behind a gateway.
type world struct {
	*testing.T
	job.Platform
	far    *relay.Listener
	secret string

	gateway *Gateway
	http    *httptest.Server
	stop    func()
}

func newWorld(t *testing.T, tune ...func(*Gateway, *http.Server)) *world {
	t.Parallel()
	w := &world{T: t, Platform: storetest.New(t)}
	w.far = relay.NewListener(w.Bus)
	t.Cleanup(w.far.Close)
	w.must(w.Store.Names.Put(t.Context(), store.TeamKey("acme"), "acme-id"))
	w.secret = w.mint(store.Token{Team: "acme-id", Member: "ann"})
	w.deploy("hello", echoTool)
	w.start(tune...)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) mint(token store.Token) string {
	w.must(w.Store.Members.Put(w.Context(), token.Member, store.Member{ID: token.Member, Team: token.Team, Role: token.Role}))
	secret, err := access.Mint(w.Context(), w.Store, &token)
	w.must(err)
	return secret
}

// start runs a new gateway, which later requests go to.
func (w *world) start(tune ...func(*Gateway, *http.Server)) {
	g, err := New(Config{Platform: w.Platform, PublicURL: "https://Slip.example:443/base", Origins: []string{"http://localhost:6274"}})
	w.must(err)
	server := httptest.NewUnstartedServer(g.Handler())
	g.patience.aside = eventually
	for _, change := range tune {
		change(g, server.Config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- g.Run(ctx) }()
	server.Start()
	w.gateway, w.http = g, server
	w.stop = sync.OnceFunc(func() {
		cancel()
		w.must(<-ended)
		server.Close()
	})
	w.Cleanup(w.stop)
}

func idOf(name string) string { return store.NameKey("id", name) }

// deploy makes a release with these tools live.
func (w *world) deploy(name string, tools ...string) {
	blob, err := w.Store.Blobs.Put(w.Context(), idOf(name), func(out io.Writer) error {
		return json.NewEncoder(out).Encode(mcp.Catalog{
			Greeting: []byte(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"logging":{},"resources":{"subscribe":true}},` +
				`"serverInfo":{"name":"greeter","version":"7"},"instructions":"Be kind."}`),
			Lists: map[string]json.RawMessage{
				mcp.ListTools:   []byte(`{"tools":[` + strings.Join(tools, ",") + `]}`),
				mcp.ListPrompts: []byte(`{"prompts":[{"name":"poem"}]}`),
			},
		})
	})
	w.must(err)
	w.edit(name, func(s *deployment.Server) {
		s.Live = &deployment.Pointer{Handshake: deployment.Handshake{Catalog: blob}}
	})
}

// edit changes a server's record, making one if need be, and waits for the gateway to see it.
func (w *world) edit(name string, change func(*deployment.Server)) {
	s, revision, _ := w.Store.Servers.Get(w.Context(), idOf(name))
	s.ID, s.Team, s.Name = idOf(name), "acme-id", name
	change(&s)
	w.must(w.Store.Names.Put(w.Context(), store.ServerKey(s.Team, name), s.ID))
	revision, err := w.Store.Servers.Swap(w.Context(), s.ID, s, revision)
	w.must(err)
	if w.gateway != nil {
		_, err = w.gateway.servers.Get(w.Context(), s.ID, revision)
		w.must(err)
	}
}

// serve plays the spawner that holds ann's instance of a server.
func (w *world) serve(name string, handle relay.Handler) {
	_, err := w.far.Serve(idOf(name)+".ann", handle)
	w.must(err)
}

// echo answers as a spawner whose server sleeps until called, and then returns the params it got.
func echo(ctx context.Context, call relay.Call, emit func(string) error) (string, error) {
	m := call.Message
	switch {
	case !m.IsRequest() || mcp.Remembered(m):
		return "", nil
	case m.Method == mcp.Listen:
		err := emit(mcp.Notification(mcp.Acknowledged, `{"notifications":`+m.Param("notifications").Raw+`}`))
		<-ctx.Done()
		return "", err
	}
	response := mcp.Response(m.ID, `{"content":[{"type":"text","text":`+mcp.JSON(m.Param("name").Str)+`}],"params":`+m.Params+`,"client":`+mcp.JSON(call.Client)+`}`)
	if call.Client.Modern {
		response = mcp.ModernResponse(mcp.Trusted(response), m.Method).Raw
	}
	return response, nil
}

// held is a message at the far end, which the test answers.
type held struct {
	relay.Call
	ctx     context.Context
	emit    func(string) error
	respond chan string
}

// hold hands the test each message for a server. Only requests wait for an answer.
func (w *world) hold(name string) <-chan held {
	calls := make(chan held, 2*maxOpen)
	w.serve(name, func(ctx context.Context, call relay.Call, emit func(string) error) (string, error) {
		h := held{call, ctx, emit, make(chan string, 1)}
		if calls <- h; !call.Message.IsRequest() {
			return "", nil
		}
		select {
		case response := <-h.respond:
			return response, nil
		case <-ctx.Done():
		case <-w.Context().Done():
		}
		return "", nil
	})
	return calls
}

func (h held) acknowledge(w *world) held {
	w.must(h.emit(mcp.Notification(mcp.Acknowledged, `{"notifications":`+h.Message.Param("notifications").Raw+`}`)))
	return h
}

func next[T any](w *world, from <-chan T) T {
	w.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(eventually):
		w.Fatal("nothing came")
		panic("unreachable")
	}
}

// request makes a request as ann. Headers come in pairs, and an empty value removes one.
func (w *world) request(method, path, body string, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(w.Context(), method, w.http.URL+path, strings.NewReader(body))
	w.must(err)
	headers = append([]string{"Authorization", "Bearer " + w.secret, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			r.Header.Del(headers[i])
		}
	}
	return r
}

func (w *world) modern(path, method, params string, headers ...string) *http.Request {
	body := mcp.ModernRequest(mcp.Request("7", method, params), mcp.Client{})
	return w.request(http.MethodPost, path, body, append([]string{versionHeader, mcp.Modern, "Mcp-Method", method, "Mcp-Name", gjson.Get(params, "name").Str}, headers...)...)
}

// legacy is a session.
type legacy struct {
	w        *world
	path, id string
}

func (w *world) initialize(path, version string) legacy {
	w.Helper()
	got := w.do(w.request(http.MethodPost, path, mcp.Request("0", mcp.Initialize, `{"protocolVersion":"`+version+`","capabilities":{"sampling":{}},"clientInfo":{"name":"test"}}`)))
	got.want(http.StatusOK, "result.protocolVersion", version)
	return legacy{w, path, got.Header.Get(sessionHeader)}
}

func (l legacy) request(method, body string, headers ...string) *http.Request {
	return l.w.request(method, l.path, body, append([]string{sessionHeader, l.id}, headers...)...)
}

func (l legacy) call(method, params string, headers ...string) *http.Request {
	return l.request(http.MethodPost, mcp.Request("7", method, params), headers...)
}

// answer is a reply as a client reads it.
type answer struct {
	*http.Response
	w     *world
	lines *bufio.Reader
}

// send makes a request, whose answer comes once its headers have.
func (w *world) send(r *http.Request) <-chan answer {
	answers, client := make(chan answer, 1), w.http.Client()
	go func() {
		if response, err := client.Do(r); err == nil { //nolint:bodyclose // the request's context ends with the test
			answers <- answer{response, w, bufio.NewReader(response.Body)}
		}
	}()
	return answers
}

func (w *world) do(r *http.Request) answer {
	w.Helper()
	return next(w, w.send(r))
}

// line returns the next line, with no error only if there may be more.
func (a answer) line() (string, error) {
	defer time.AfterFunc(eventually, func() { a.w.Error("the reply stalled"); a.Body.Close() }).Stop()
	return a.lines.ReadString('\n')
}

// message returns the next message, or nothing at the end.
func (a answer) message() string {
	for {
		line, err := a.line()
		if data, ok := strings.CutPrefix(line, "data: "); ok || err != nil {
			return strings.TrimSpace(data)
		}
	}
}

// want checks the status, and in the next message pairs of a path and its value.
func (a answer) want(status int, pairs ...string) string {
	a.w.Helper()
	message := a.message()
	if a.StatusCode != status {
		a.w.Fatalf("status %d, want %d: %.500s", a.StatusCode, status, message)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := gjson.Get(message, pairs[i]).String(); got != pairs[i+1] {
			a.w.Fatalf("%s is %.200q, want %.200q, in %.500s", pairs[i], got, pairs[i+1], message)
		}
	}
	return message
}

func (a answer) wantEnd() {
	a.w.Helper()
	if message := a.message(); message != "" {
		a.w.Fatalf("got %.500s, want the end", message)
	}
}

func equal[T comparable](w *world, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("got %v, want %v", got, want)
	}
}
