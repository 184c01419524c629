package access_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

// guarded returns a running guard, and a token of an admin's.
func guarded(t *testing.T, token store.Token) (p job.Platform, guard *access.Guard, secret string) {
	p = storetest.New(t)
	guard = access.NewGuard(p.Store)
	storetest.Run(t, guard.Run)
	token.Member, token.Role = "m", store.RoleAdmin
	secret, err := access.Mint(t.Context(), p.Store, &token)
	must(t, err, p.Store.Members.Put(t.Context(), "m", store.Member{Team: "t", Role: store.RoleAdmin}))
	return p, guard, secret
}

func header(authorization string) http.Header { return http.Header{"Authorization": {authorization}} }

func TestOnlyAMintedBearerTokenAuthenticates(t *testing.T) {
	_, guard, secret := guarded(t, store.Token{})
	for text, valid := range map[string]bool{
		"Bearer " + secret: true, "bearer  " + secret: true,
		"": false, "Bearer ": false, "Basic " + secret: false, "Bearer " + access.Key(secret): false, "Bearer slip_wrong": false,
	} {
		who, err := guard.Authenticate(t.Context(), header(text))
		if _, refused := errors.AsType[access.Refusal](err); refused == valid || valid && (err != nil || who.Team != "t") {
			t.Errorf("%q gave %v, %v", text, who, err)
		}
	}
}

func TestKnownTokensCostNoReadAndUnknownOnesShareAFew(t *testing.T) {
	p, guard, secret := guarded(t, store.Token{})
	_, err := guard.Authenticate(t.Context(), header("Bearer "+secret))
	must(t, err)
	cost := func(secret func(int) string) uint64 {
		before := p.Bus.Conn.Stats().OutMsgs
		var requests sync.WaitGroup
		for i := range 2000 {
			requests.Go(func() { _, _ = guard.Authenticate(t.Context(), header("Bearer "+secret(i))) })
		}
		requests.Wait()
		return p.Bus.Conn.Stats().OutMsgs - before
	}
	known, unknown := cost(func(int) string { return secret }), cost(func(i int) string { return fmt.Sprint("slip_", i) })
	if t.Logf("2,000 requests cost %d messages with a known token, and %d with unknown ones", known, unknown); known > 4 || unknown > 200 {
		t.Fail()
	}
}

func TestAHoldEndsWithTheRightToIt(t *testing.T) {
	member := func(m store.Member) func(context.Context, *store.Store, string) error {
		return func(ctx context.Context, s *store.Store, _ string) error { return s.Members.Put(ctx, "m", m) }
	}
	for name, c := range map[string]struct {
		words  string
		change func(ctx context.Context, s *store.Store, key string) error
	}{
		"revocation": {"revoked", func(ctx context.Context, s *store.Store, key string) error { return s.Tokens.Delete(ctx, key) }},
		"removal":    {"revoked", member(store.Member{Team: "t", Role: store.RoleAdmin, Removed: time.Now()})},
		"demotion":   {"lowered", member(store.Member{Team: "t", Role: store.RoleMember})},
		"expiry":     {"expired at", nil},
	} {
		t.Run(name, func(t *testing.T) {
			p, guard, secret := guarded(t, store.Token{})
			who, err := guard.Authenticate(t.Context(), header("Bearer "+secret))
			must(t, err)
			if c.change == nil {
				who.Expires = time.Now()
			}
			ended := make(chan error, 1)
			defer guard.Hold(who, who.Role, func(err error) { ended <- err })()
			if c.change != nil {
				must(t, c.change(t.Context(), p.Store, access.Key(secret)))
			}
			select {
			case err := <-ended:
				if !strings.Contains(err.Error(), c.words) {
					t.Errorf("it ended with %v", err)
				}
			case <-time.After(5 * time.Second):
				t.Error("it did not end")
			}
		})
	}
}

func TestNoTokenOutlivesItsMaker(t *testing.T) {
	const day, never, refused = 24 * time.Hour, 0, -1
	now := time.Now()
	lasting, brief := &store.Token{}, &store.Token{Expires: now.Add(2 * day)}
	for asked, want := range map[string][2]time.Duration{
		"": {90 * day, 2 * day}, "never": {never, refused}, "12h": {day / 2, day / 2}, "2d": {2 * day, 2 * day}, "3d": {3 * day, refused},
		"0d": {refused, refused}, "-1h": {refused, refused}, "30": {refused, refused}, "3651d": {refused, refused}, "999999999999d": {refused, refused},
	} {
		for i, maker := range []*store.Token{lasting, brief} {
			expires, err := access.Expiry(maker, asked, 90*day, now)
			got := expires.Sub(now)
			if err != nil {
				got = refused
			} else if expires.IsZero() {
				got = never
			}
			if got != want[i] {
				t.Errorf("%q of maker %d gave %v, %v", asked, i, got, err)
			}
		}
	}
}
