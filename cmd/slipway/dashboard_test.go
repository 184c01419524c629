package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestSessionsOfTheDashboard(t *testing.T) {
	f := newFirm(t)
	as := func(token string) *client.Client { return client.New(f.node.url, token, f.team) }
	link := func(token string) string { return sure(as(token).SignInLink(t.Context())).Code }
	page := "GET /teams/" + f.team

	t.Run("what a session makes lasts as long as the token behind it may", func(t *testing.T) {
		behind := sure(as(f.callers[member].secret).AddToken(t.Context(), client.TokenRequest{Name: "behind", Expires: "30d"}))
		first := sure(as("").OpenSession(t.Context(), link(behind.Secret)))
		session := as(sure(as("").OpenSession(t.Context(), link(first.Secret))).Secret)
		made := sure(session.AddToken(t.Context(), client.TokenRequest{Name: "made"}))
		if !made.Expires.Equal(behind.Expires) {
			t.Errorf("it expires at %v, want %v", made.Expires, behind.Expires)
		}
		if _, err := session.AddToken(t.Context(), client.TokenRequest{Name: "longer", Expires: "31d"}); client.CodeOf(err) != client.Invalid {
			t.Errorf("a token that outlives the one behind the session: %v", err)
		}
		sure(0, session.EndSession(t.Context()))
		sure(as(made.Secret).Me(t.Context()))
	})

	t.Run("of many who race for a link, one gets in", func(t *testing.T) {
		code := link(f.callers[member].secret)
		if stored := fmt.Sprint(sure(f.store.Tickets.List(t.Context(), ">"))); strings.Contains(stored, code) {
			t.Errorf("the code is stored as it is: %s", stored)
		}
		var (
			racers sync.WaitGroup
			in     atomic.Int32
		)
		for range 16 {
			racers.Go(func() {
				if _, err := as("").OpenSession(t.Context(), code); err == nil {
					in.Add(1)
				} else if client.CodeOf(err) != client.Unauthenticated {
					t.Error(err)
				}
			})
		}
		if racers.Wait(); in.Load() != 1 {
			t.Errorf("%d got in", in.Load())
		}
	})

	t.Run("a link ends with its time, and with its maker", func(t *testing.T) {
		maker := sure(as(f.callers[member].secret).AddToken(t.Context(), client.TokenRequest{Name: "maker"}))
		late, orphan := link(f.callers[member].secret), link(maker.Secret)
		sure(f.store.Tickets.Update(t.Context(), "link."+access.Key(late), func(l *store.Ticket) error { l.Expires = time.Now(); return nil }))
		sure(f.api(f.team).RemoveToken(t.Context(), maker.ID))
		for _, code := range []string{late, orphan, "", "*.>"} {
			if _, err := as("").OpenSession(t.Context(), code); client.CodeOf(err) != client.Unauthenticated {
				t.Errorf("%q gave %v", code, err)
			}
		}
	})

	t.Run("a session is no stronger than its maker, and lasts no longer", func(t *testing.T) {
		maker := sure(as(f.callers[member].secret).AddToken(t.Context(), client.TokenRequest{Name: "brief", Expires: "1h"}))
		got := sure(as("").OpenSession(t.Context(), link(maker.Secret)))
		if got.Role != store.RoleMember || got.Team != f.team || !got.Expires.Equal(maker.Expires) {
			t.Errorf("got %+v from %+v", got, maker)
		}
		cookie := f.session(operator)
		if left := time.Until(sure(as(cookie.Value).Me(t.Context())).Expires); left > 12*time.Hour || left < 11*time.Hour {
			t.Errorf("the operator's session has %v", left)
		}
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
			t.Errorf("the cookie is %s", cookie.Raw)
		}
	})

	t.Run("signing in again ends the last session, and leads to local pages only", func(t *testing.T) {
		old := f.session(member)
		got := f.browse("POST /sign-in", url.Values{"token": {"\uFEFF" + f.callers[admin].secret + "\r\n"}, "next": {"//example.com"}}.Encode(), old)
		if _, err := as(old.Value).Me(t.Context()); client.CodeOf(err) != client.Unauthenticated || got.header.Get("Location") != "/" {
			t.Errorf("the old session gave %v, and the browser went to %q", err, got.header.Get("Location"))
		}
	})

	t.Run("another origin's form does nothing", func(t *testing.T) {
		session := f.session(member)
		for _, header := range [][]string{{"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}} {
			for _, route := range []string{"POST /sign-out", "POST /sign-in"} {
				if got := f.browse(route, "token="+f.callers[admin].secret, session, header...); got.status != http.StatusForbidden {
					t.Errorf("%s with %q gave %d", route, header, got.status)
				}
			}
		}
		if got := f.browse(page, "", session); got.status != http.StatusOK {
			t.Errorf("afterwards the session gave %d", got.status)
		}
	})

	t.Run("a page under another name has no session, and is not believed", func(t *testing.T) {
		got := f.browse(page, "", nil, "Host", "rebound.example")
		if want := "/sign-in?next=%2Fteams%2F" + f.team; got.header.Get("Location") != want || strings.Contains(got.text, "weather") {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("a live stream ends with its session", func(t *testing.T) {
		session := f.session(member)
		response, err := http.DefaultClient.Do(f.request(page, "", session, "Accept", "text/event-stream"))
		sure(0, err)
		defer response.Body.Close()
		events := bufio.NewReader(response.Body)
		if first := sure(events.ReadString('\n')); !strings.Contains(first, "weather") {
			t.Errorf("it began with %q", first)
		}
		sure(0, as(session.Value).EndSession(t.Context()))
		if rest := string(sure(io.ReadAll(events))); !strings.HasSuffix(rest, "event: reload\ndata:\n\n") {
			t.Errorf("it ended with %q", rest)
		}
	})
}
