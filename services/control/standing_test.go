package control_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
)

// provider vouches for one person, with the groups last stored, or with nil refuses to.
func provider(t *testing.T, groups *atomic.Pointer[[]string]) *access.Provider {
	key, mux := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), http.NewServeMux()
	keys := &oidctest.Server{Algorithms: []string{oidc.ES256}, PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}}}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	keys.SetIssuer(server.URL)
	mux.Handle("/", keys)
	mux.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if groups.Load() == nil {
			w.WriteHeader(http.StatusBadRequest)
			check(json.NewEncoder(w).Encode(map[string]string{"error": "invalid_grant"}))
			return
		}
		claims := must(json.Marshal(map[string]any{"iss": server.URL, "sub": "analyst", "aud": "slipway", "groups": groups.Load(),
			"exp": time.Now().Add(time.Hour).Unix(), "nonce": oauth2.S256ChallengeFromVerifier("verifier")}))
		check(json.NewEncoder(w).Encode(map[string]string{"access_token": "a", "refresh_token": rand.Text(), "id_token": oidctest.SignIDToken(key, "k", oidc.ES256, string(claims))}))
	})
	return must(access.NewProvider(access.OIDC{Issuer: server.URL, ClientID: "slipway", GroupsClaim: "groups", Scope: "mcp", MaxAge: 24 * time.Hour}))
}

func TestWhatTheProviderChangesIsRecordedOnce(t *testing.T) {
	h := start(t)
	h.halt()
	var groups atomic.Pointer[[]string]
	h.Audit = must(audit.Open(h.ctx, h.Bus, h.Store, audit.DefaultRetention(), h.Log))
	t.Cleanup(func() { check(h.Audit.Close()) })
	signIn := must(access.LoadSignIn(h.ctx, h.Store, provider(t, &groups), filepath.Join(t.TempDir(), "key")))
	var replicas []*control.Control
	for range 2 {
		h.boot(func(cfg *control.Config) { cfg.SignIn = signIn })
		replicas = append(replicas, h.control)
	}
	must(h.Store.Teams.Update(h.ctx, h.team(), func(team *store.Team) error {
		team.Groups, team.AdminGroups = []string{"staff", "night"}, []string{"leads"}
		return nil
	}))
	login := func(in ...string) error {
		groups.Store(&in)
		return failure(h.control.SignIn(h.ctx, control.Caller{}, client.SignInRequest{Redirect: "http://127.0.0.1/callback", Code: "code", Verifier: "verifier"}))
	}
	recheck := func(in *[]string) {
		groups.Store(in)
		person := must(h.Store.People.List(h.ctx, ">"))[0]
		var asking sync.WaitGroup
		for _, c := range replicas {
			asking.Go(func() { check(c.Recheck(h.ctx, person)) })
		}
		asking.Wait()
	}
	refused(t, login("visitors"), client.Forbidden, "none of your groups")
	check(login("staff"))
	recheck(&[]string{"chess", "staff"})
	recheck(&[]string{"night", "staff"})
	recheck(&[]string{"leads", "chess"})
	recheck(nil)
	recheck(nil)
	check(login("leads"))
	must(h.Store.People.Update(h.ctx, store.PersonKey(signIn.Issuer, "analyst"), func(p *store.Person) error { p.Refresh, p.Until = nil, time.Now(); return nil }))
	recheck(nil)

	check(h.Audit.Flush())
	var got strings.Builder
	check(audit.Read(h.ctx, h.Bus, "", audit.Filter{}, func(r audit.Record) error {
		delete(r.Details, "person")
		fmt.Fprintf(&got, "%s/%s %s %s %v\n", r.Team, r.Member, r.Outcome, r.Action, r.Details)
		return nil
	}))
	equal(t, got.String(), `/ refused sign-in map[groups:[visitors] name:analyst]
default/analyst ok member enrolled map[]
default/analyst ok sign-in map[role:member]
default/analyst ok groups changed map[former_groups:[staff] former_role:member groups:[night staff] role:member]
default/analyst ok role changed map[former_groups:[night staff] former_role:member groups:[leads] role:admin]
default/analyst ok member suspended map[]
default/analyst ok member reinstated map[]
default/analyst ok sign-in map[role:admin]
default/analyst ok member suspended map[]
`)
}
