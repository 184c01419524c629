package control

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// Recheck asks the provider about a person now.
func (c *Control) Recheck(ctx context.Context, e store.Entry[store.Person]) error {
	return ignore(c.recheck(ctx, &e, true), store.ErrConflict)
}

func TestANoisyAddressIsPacedAlone(t *testing.T) {
	for _, pattern := range []string{"/api/v1/sign-in/start", "/api/v1/sign-in"} {
		route := new(Control).Handler()
		send := func(from string) int {
			w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, pattern, strings.NewReader("{}"))
			r.RemoteAddr = from
			route.ServeHTTP(w, r)
			return w.Code
		}
		passed := 0
		for passed < 1000 && send("192.0.2.1:1") != http.StatusTooManyRequests {
			passed++
		}
		if other := send("192.0.2.2:1"); passed < 100 || passed == 1000 || other != http.StatusNotFound {
			t.Errorf("%s let %d pass, and gave another address %d", pattern, passed, other)
		}
	}
}

func TestPacesAreBoundedAndTurnNoNewcomerAway(t *testing.T) {
	var p paces
	for i, from := 0, netip.MustParseAddr("2001:db8::"); i < 3*maxPaced; i, from = i+1, from.Next() {
		if !p.allow(from, time.Now()) || len(p.of) > maxPaced {
			t.Fatalf("address %d was refused, or %d are kept", i, len(p.of))
		}
	}
}

func TestOnlyAProxyIsBelievedAboutTheSender(t *testing.T) {
	for _, c := range []struct {
		peer, forwarded, want string
		state                 *tls.ConnectionState
	}{
		{"192.0.2.1:1", "192.0.2.9", "192.0.2.1", &tls.ConnectionState{}},
		{"127.0.0.1:1", "192.0.2.9:80", "192.0.2.9", &tls.ConnectionState{}},
		{"192.0.2.1:1", "192.0.2.8, 192.0.2.9", "192.0.2.9", nil},
		{"[::ffff:192.0.2.1]:1", "unknown", "192.0.2.1", nil},
		{"[2001:db8:0:1:2:3:4:5]:1", "", "2001:db8:0:1::", nil},
	} {
		if got := sender(&http.Request{RemoteAddr: c.peer, TLS: c.state, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}); got.String() != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
