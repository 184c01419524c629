package access_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

type object = map[string]any

// issuer signs whatever a test wants. The flows are tested end to end, with a whole provider.
type issuer struct {
	*testing.T
	server *httptest.Server
	key    *ecdsa.PrivateKey
	store  *store.Store
	guard  *access.Guard
	at     access.Resource
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func newIssuer(t *testing.T, maxAge time.Duration) *issuer {
	p, guard, _ := guarded(t, store.Token{})
	i := &issuer{T: t, key: newKey(t), store: p.Store, guard: guard}
	keys := &oidctest.Server{Algorithms: []string{oidc.ES256}, PublicKeys: []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: "k", Algorithm: oidc.ES256}}}
	i.server = httptest.NewServer(keys)
	t.Cleanup(i.server.Close)
	keys.SetIssuer(i.server.URL)
	provider, err := access.NewProvider(access.OIDC{Issuer: i.server.URL, ClientID: "slipway", GroupsClaim: "realm.groups", Scope: "api://slipway/mcp", MaxAge: maxAge})
	must(t, err, p.Store.Names.Put(t.Context(), store.TeamKey("research"), "t"), p.Store.Teams.Put(t.Context(), "t", store.Team{ID: "t", Groups: []string{"staff"}}))
	i.at = access.Resource{Provider: provider, URL: "https://mcp.example.com/t/research/mcp", Team: "research"}
	return i
}

func (i *issuer) sign(changes object) string {
	all := object{"iss": i.server.URL, "sub": "1", "aud": i.at.URL, "scope": "openid api://slipway/mcp", "realm": object{"groups": []string{"staff"}},
		"iat": time.Now().Unix(), "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(all)
	must(i.T, err)
	return oidctest.SignIDToken(i.key, "k", oidc.ES256, string(text))
}

func (i *issuer) present(token string) (*access.Identity, error) {
	return i.guard.AuthenticateAt(i.Context(), header("Bearer "+token), i.at)
}

func TestWhichAccessTokensAreAccepted(t *testing.T) {
	t.Parallel()
	i := newIssuer(t, time.Hour)
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	forger := *i
	forger.key = newKey(t)
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(i.sign(nil), ".")[1] + "."
	for name, c := range map[string]struct{ token, refusal string }{
		"plain":             {i.sign(nil), ""},
		"short scp":         {i.sign(object{"scope": nil, "scp": []string{"mcp"}}), ""},
		"a lone group":      {i.sign(object{"realm": object{"groups": "staff"}}), ""},
		"a dotted name":     {i.sign(object{"realm": nil, "realm.groups": []string{"staff"}}), ""},
		"two audiences":     {i.sign(object{"aud": []string{"other", i.at.URL}}), ""},
		"another key":       {forger.sign(nil), "not valid"},
		"unsigned":          {unsigned, "not valid"},
		"another issuer":    {i.sign(object{"iss": "https://id.example.com"}), "not valid"},
		"expired":           {i.sign(object{"exp": in(-time.Minute)}), "expired"},
		"endless":           {i.sign(object{"exp": nil}), "expired"},
		"old":               {i.sign(object{"iat": in(-61 * time.Minute)}), "older than 1h"},
		"undated":           {i.sign(object{"iat": nil}), "no iat"},
		"postdated":         {i.sign(object{"iat": in(time.Hour)}), "future"},
		"nobody's":          {i.sign(object{"sub": nil}), "no subject"},
		"the origin's":      {i.sign(object{"aud": "https://mcp.example.com"}), "is not for"},
		"an empty audience": {i.sign(object{"aud": ""}), "is not for"},
		"an ID token":       {i.sign(object{"scope": nil}), "ID token"},
		"a scoped ID token": {i.sign(object{"at_hash": "x"}), "ID token"},
		"another scope":     {i.sign(object{"scope": "mcp2"}), "lacks the scope"},
		"another group":     {i.sign(object{"realm": object{"groups": []string{"Staff"}}}), "no place"},
		"no groups":         {i.sign(object{"realm": nil}), `no claim "realm.groups"`},
		"huge":              {i.sign(object{"more": strings.Repeat("x", 32<<10)}), "over 32 KB"},
	} {
		who, err := i.present(c.token)
		if _, refused := errors.AsType[access.Refusal](err); c.refusal != "" && (!refused || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: got %v, want a refusal with %q", name, err, c.refusal)
		} else if c.refusal == "" && (err != nil || !access.May(&who.Token, access.Call, "t", "") || access.May(&who.Token, access.Own, "t", "")) {
			t.Errorf("%s: got %+v, %v, want one who may only call", name, who, err)
		}
	}
}

func TestAProviderThatIsDownIsNotTheClientsFault(t *testing.T) {
	t.Parallel()
	i := newIssuer(t, time.Hour)
	known := i.sign(nil)
	_, err := i.present(known)
	must(t, err)
	i.server.Close()
	_, err = i.present(known)
	must(t, err)
	i.key = newKey(t)
	_, err = i.present(i.sign(nil))
	if _, refused := errors.AsType[access.Refusal](err); err == nil || refused {
		t.Errorf("got %v, want an error that is no refusal", err)
	}
}

func TestWhatAnAccessTokenBeganEnds(t *testing.T) {
	t.Parallel()
	for reason, maxAge := range map[string]time.Duration{"expired": 3 * time.Second, "no place": time.Hour} {
		i := newIssuer(t, maxAge)
		token := i.sign(nil)
		who, err := i.present(token)
		must(t, err)
		ended := make(chan error, 1)
		i.guard.Hold(who, who.Role, func(err error) { ended <- err })
		if reason == "no place" {
			must(t, i.store.Teams.Put(t.Context(), "t", store.Team{ID: "t"}))
		}
		select {
		case err = <-ended:
		case <-time.After(time.Minute):
		}
		if _, again := i.present(token); err == nil || !strings.Contains(err.Error(), reason) || again == nil {
			t.Errorf("the call ended with %v and the next got %v, want %q and a refusal", err, again, reason)
		}
	}
}

func TestAPersonIsOneMemberWhateverTheyAreCalled(t *testing.T) {
	t.Parallel()
	i := newIssuer(t, time.Hour)
	var group sync.WaitGroup
	for sub, name := range map[string]string{"1": "Lead@example.com", "2": "lead", "3": "everyone", "4": "\x1b[2J../", "5": "研究"} {
		for range 4 {
			token := i.sign(object{"sub": sub, "preferred_username": name})
			group.Go(func() {
				if _, err := i.present(token); err != nil {
					t.Error(err)
				}
			})
		}
	}
	group.Wait()
	members, err := i.store.Members.List(t.Context(), ">")
	must(t, err)
	names := map[string]bool{}
	for _, e := range members[1:] { // the first did not sign in
		names[e.Value.Name] = true
	}
	if len(members) != 6 || len(names) != 5 || !names["lead"] || !names["2j"] || !names["member"] || names["everyone"] {
		t.Errorf("got %d members named %v", len(members)-1, names)
	}
}

func TestEnrolmentsAndRefusalsAreRecordedOnce(t *testing.T) {
	t.Parallel()
	i, p := newIssuer(t, time.Hour), storetest.New(t)
	var err error
	i.at.Audit, err = audit.Open(t.Context(), p.Bus, i.store, audit.DefaultRetention(), p.Log)
	must(t, err)
	var group sync.WaitGroup
	for range 4 {
		token := i.sign(object{"sub": "analyst"})
		group.Go(func() { _, _ = i.present(token) })
	}
	group.Wait()
	outsider := i.sign(object{"sub": "guest", "realm": object{"groups": "visitors"}})
	for _, token := range []string{outsider, outsider, i.sign(object{"iss": "https://id.example.com"})} {
		_, _ = i.present(token)
	}
	var got []string
	must(t, i.at.Audit.Close(), audit.Read(t.Context(), p.Bus, "", audit.Filter{}, func(r audit.Record) error {
		name, _ := r.Details["name"].(string)
		got = append(got, strings.Join([]string{r.TeamID, r.Member + name, string(r.Outcome), r.Action}, " "))
		return nil
	}))
	if want := "t analyst ok member enrolled; platform guest refused sign-in"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMemberAddedDuringAFirstSignInStaysAnother(t *testing.T) {
	t.Parallel()
	p, _, _ := guarded(t, store.Token{})
	profile := access.Profile{Person: store.PersonKey("issuer", "1"), Name: "lead"}
	must(t, p.Store.Names.Put(t.Context(), store.SeatKey("t", profile.Person), "m"), p.Store.Names.Put(t.Context(), store.MemberKey("t", "lead"), "m"))
	member, err := access.Enrol(t.Context(), p.Store, nil, "t", profile)
	if err != nil || member.Person != profile.Person || !strings.HasPrefix(member.Name, "lead-") {
		t.Errorf("got %+v, %v, want a new member", member, err)
	}
}

func TestTokensLapseWhenTheProviderIsSilent(t *testing.T) {
	t.Parallel()
	i := newIssuer(t, time.Hour)
	member, err := access.Enrol(t.Context(), i.store, nil, "t", access.Profile{Person: store.PersonKey("issuer", "1"), Name: "lead"})
	must(t, err)
	secret, err := access.Mint(t.Context(), i.store, &store.Token{Member: member.ID})
	must(t, err)
	for left, valid := range map[time.Duration]bool{time.Hour: true, 0: false} {
		must(t, i.store.People.Put(t.Context(), member.Person, store.Person{Groups: []string{"staff"}, Until: time.Now().Add(left)}), i.guard.Sync(t.Context()))
		if _, err := i.guard.Authenticate(t.Context(), header("Bearer "+secret)); (err == nil) != valid {
			t.Errorf("with %v left: got %v", left, err)
		}
	}
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*access.OIDC){
		"--oidc-issuer takes": func(o *access.OIDC) { o.Issuer = "http://id.example.com" },
		"--oidc-client-id":    func(o *access.OIDC) { o.ClientID = "" },
		"--oidc-scope":        func(o *access.OIDC) { o.Scope = `a "b"` },
		"--oidc-groups-claim": func(o *access.OIDC) { o.GroupsClaim = "" },
		"--oidc-max-age":      func(o *access.OIDC) { o.MaxAge = time.Millisecond },
	} {
		o := access.OIDC{Issuer: "https://id.example.com", ClientID: "slipway", GroupsClaim: "groups", Scope: "mcp", MaxAge: time.Hour}
		spoil(&o)
		if _, err := access.NewProvider(o); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want it to name %s", err, flag)
		}
	}
}
