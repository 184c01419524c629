package webhook_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/webhook"
)

const (
	secret = "a secret"
	push   = `{"ref":"refs/heads/main","repository":{"id":7,"full_name":"acme/tools","default_branch":"main"}}`
)

func pushHint() bus.Hint {
	return bus.Hint{Change: bus.RefChanged, Repository: 7, Ref: "refs/heads/main", FullName: "acme/tools", DefaultBranch: "main"}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

type rig struct {
	testing.TB
	bus     *bus.Bus
	handler http.Handler
}

func newRig(t testing.TB, secret string) rig {
	p := storetest.New(t)
	return rig{t, p.Bus, webhook.New(webhook.Config{Platform: p, Secret: secret})}
}

func (r rig) signed(event, body string) *http.Request {
	return must(githubtest.Delivery{Event: event, Body: []byte(body), Secret: secret}.Request(r.Context(), "http://127.0.0.1"))
}

// send returns the answer's status, and the hint that was stored by then, if any.
func (r rig) send(req *http.Request) (status int, hint bus.Hint) {
	w := httptest.NewRecorder()
	r.handler.ServeHTTP(w, req)
	if r.bus.Conn.IsConnected() {
		stream := must(r.bus.JS.Stream(r.Context(), "hints"))
		if state := stream.CachedInfo().State; state.Msgs > 0 {
			must(0, json.Unmarshal(must(stream.GetMsg(r.Context(), state.FirstSeq)).Data, &hint))
			must(0, stream.DeleteMsg(r.Context(), state.FirstSeq))
		}
	}
	return w.Code, hint
}

func (r rig) expect(req *http.Request, status int, hint bus.Hint) {
	r.Helper()
	gotStatus, gotHint := r.send(req)
	equal(r, gotStatus, status)
	equal(r, gotHint, hint)
}

func TestOnlyARightSignatureIsTaken(t *testing.T) {
	r := newRig(t, secret)
	right := r.signed("push", push).Header.Get("X-Hub-Signature-256")
	for _, signature := range []string{"", "sha256=", right[7:], right[:69], right + "00", "sha1=" + right[7:], r.signed("push", push+" ").Header.Get("X-Hub-Signature-256")} {
		for _, event := range []string{"push", "ping"} {
			req := r.signed(event, push)
			req.Header.Set("X-Hub-Signature-256", signature)
			r.expect(req, http.StatusUnauthorized, bus.Hint{})
		}
	}
	r.expect(r.signed("push", push), http.StatusAccepted, pushHint())
}

func TestWithNoSecretEverythingIsRefused(t *testing.T) {
	req := must(githubtest.Delivery{Event: "push", Body: []byte(push)}.Request(t.Context(), "http://127.0.0.1"))
	newRig(t, "").expect(req, http.StatusUnauthorized, bus.Hint{})
}

func TestARepeatedDeliveryIsStoredOnce(t *testing.T) {
	r := newRig(t, secret)
	for _, c := range []struct {
		id   string
		hint bus.Hint
	}{{"one", pushHint()}, {"one", bus.Hint{}}, {"two\r\nNats-Rollup: all", pushHint()}} {
		req := r.signed("push", push)
		req.Header.Set("X-GitHub-Delivery", c.id)
		r.expect(req, http.StatusAccepted, c.hint)
	}
}

func TestBodiesThatChangeNothing(t *testing.T) {
	r := newRig(t, secret)
	r.expect(r.signed("not_invented_yet", "anything"), http.StatusOK, bus.Hint{})
	r.expect(r.signed("status", `{"sha":"abc","context":"slipway/default/tools","repository":{"id":7}}`), http.StatusOK, bus.Hint{})
	for _, body := range []string{"", "[]", push[:20], "payload=%zz", `{"ref":"` + strings.Repeat("a", 5000) + `"}`} {
		r.expect(r.signed("push", body), http.StatusBadRequest, bus.Hint{})
	}
}

func TestLargeBodies(t *testing.T) {
	r := newRig(t, secret)
	largest := push + strings.Repeat(" ", 25<<20-len(push))
	r.expect(r.signed("push", largest), http.StatusAccepted, bus.Hint{Change: bus.RefChanged})
	r.expect(r.signed("push", largest+" "), http.StatusRequestEntityTooLarge, bus.Hint{})
	chunked := r.signed("push", largest+" ")
	chunked.ContentLength = -1
	r.expect(chunked, http.StatusRequestEntityTooLarge, bus.Hint{})
}

func TestWithoutNATSTheAnswerIs503(t *testing.T) {
	r := newRig(t, secret)
	must(0, r.bus.JS.DeleteStream(t.Context(), "hints"))
	w := httptest.NewRecorder()
	r.handler.ServeHTTP(w, r.signed("push", push))
	equal(t, w.Code, http.StatusServiceUnavailable)
	r.bus.Close()
	r.expect(r.signed("push", push), http.StatusServiceUnavailable, bus.Hint{})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestUnsignedBodiesNeitherFillTheMemoryNorKeepGitHubOut(t *testing.T) {
	const senders, size = 150, 1 << 20
	r, filler, hangUp := newRig(t, secret), make([]byte, size), make(chan struct{})
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	var stalled, answered sync.WaitGroup
	for range senders {
		stalled.Add(1)
		req := r.signed("push", push)
		req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(filler), readerFunc(func([]byte) (int, error) {
			stalled.Done()
			<-hangUp
			return 0, io.EOF
		})))
		answered.Go(func() {
			w := httptest.NewRecorder()
			r.handler.ServeHTTP(w, req)
			equal(t, w.Code, http.StatusUnauthorized)
		})
	}
	stalled.Wait()
	if grown := heap() - before; grown > 32<<20 {
		t.Errorf("%d MiB of bodies took %d MiB", senders*size>>20, grown>>20)
	}
	r.expect(r.signed("push", push), http.StatusAccepted, bus.Hint{Change: bus.RefChanged})
	close(hangUp)
	answered.Wait()
	r.expect(r.signed("push", push), http.StatusAccepted, pushHint())
}

func FuzzASignedBodyIsTakenOrRefusedAsBad(f *testing.F) {
	f.Add(push)
	f.Add("payload=" + url.QueryEscape(push))
	r := newRig(f, secret)
	f.Fuzz(func(t *testing.T, body string) {
		r := rig{t, r.bus, r.handler}
		status, hint := r.send(r.signed("push", body))
		if stored := hint.Change == bus.RefChanged; stored != (status == http.StatusAccepted) || status > http.StatusBadRequest {
			t.Errorf("answered %d, and stored %+v", status, hint)
		}
	})
}
