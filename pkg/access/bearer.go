package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	maxAccessToken = 32 << 10
	maxVerified    = 10_000
	clockSkew      = 5 * time.Minute
)

// Refusals of a credential that is itself good.
const (
	ErrScope   Refusal = "the access token lacks the scope to call tools; sign in again, and allow it"
	ErrNoGroup Refusal = "your groups at the identity provider give you no place in this team; check its name, or ask the operator which group you need"
)

// Resource is an endpoint that takes a provider's access tokens. The zero one takes none.
type Resource struct {
	Provider *Provider
	URL      string
	Team     string // its name
	Audit    *audit.Recorder
}

// verified remembers access tokens, so that only the first request with one pays for it.
type verified struct {
	mu     sync.RWMutex
	tokens map[presented]accepted
}

type presented struct{ key, url string }

type accepted struct {
	who   Identity
	until time.Time
}

func (v *verified) get(p presented, now time.Time) (Identity, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	known := v.tokens[p]
	return known.who, now.Before(known.until)
}

func (v *verified) put(p presented, a accepted) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.tokens == nil || len(v.tokens) >= maxVerified {
		v.tokens = map[presented]accepted{}
	}
	v.tokens[p] = a
}

// accessToken returns the member of the resource's team that a JWT stands for. It can only call tools.
func (g *Guard) accessToken(ctx context.Context, raw string, at Resource) (*Identity, error) {
	key := presented{Key(raw), at.URL}
	if who, known := g.verified.get(key, time.Now()); known {
		return &who, nil
	}
	profile, until, err := at.admit(ctx, raw)
	var team store.Team
	if err == nil {
		team, err = g.namedTeam(ctx, at.Team)
		if errors.Is(err, store.ErrNotFound) || err == nil && team.RoleOf(profile.Groups) == "" {
			err = ErrNoGroup
		}
	}
	if errors.Is(err, ErrNoGroup) || errors.Is(err, ErrScope) {
		if _, noted := g.turnedAway.get(key, time.Now()); !noted { // a client may try again and again
			g.turnedAway.put(key, accepted{until: until})
			at.Audit.Add(profile.TurnedAway(at.Team, err))
		}
	}
	if err != nil {
		return nil, err
	}
	member, err := Enrol(ctx, g.store, at.Audit, team.ID, profile)
	if err != nil {
		return nil, err
	}
	who := Identity{groups: profile.Groups, Token: store.Token{
		Name: "oauth", Member: member.ID, Team: team.ID, Role: store.RoleMember, Scope: store.ScopeCall,
		Expires: until.Add(at.Provider.Interval()), // or every renewal would cut off the calls under way
	}}
	g.verified.put(key, accepted{who, until})
	return &who, nil
}

func (g *Guard) namedTeam(ctx context.Context, name string) (store.Team, error) {
	id, _, err := g.store.Names.Get(ctx, store.TeamKey(name))
	if err != nil {
		return store.Team{}, err
	}
	team, _, err := g.store.Teams.Get(ctx, id)
	return team, err
}

// admit returns whose an access token is, and until when it may begin requests.
func (at Resource) admit(ctx context.Context, raw string) (profile Profile, until time.Time, err error) {
	p := at.Provider
	if len(raw) > maxAccessToken {
		return profile, until, Refusal(fmt.Sprintf("the access token is over %d KB; have the provider put fewer groups in it", maxAccessToken>>10))
	}
	token, all, err := p.verify(ctx, raw)
	if err != nil {
		return profile, until, err
	}
	until = token.IssuedAt.Add(p.MaxAge)
	if token.Expiry.Before(until) {
		until = token.Expiry
	}
	switch now := time.Now(); {
	case all.identifies():
		err = Refusal("that is an ID token; send the access token")
	case !slices.Contains(token.Audience, at.URL) && (p.Audience == "" || !slices.Contains(token.Audience, p.Audience)):
		err = Refusal(fmt.Sprintf("the access token is not for %.300s; ask for one with that resource, or if the provider has one fixed audience, have the operator set --oidc-audience", at.URL))
	case token.IssuedAt.After(now.Add(clockSkew)):
		err = Refusal("the access token is dated in the future; have the operator check the clocks")
	case !now.Before(until):
		err = Refusal(fmt.Sprintf("the access token is older than %v, or has no iat; get a new one", p.MaxAge))
	case !all.grants(p.Scope):
		err = ErrScope
	case all.find(p.GroupsClaim) == nil:
		err = fmt.Errorf("%w (the access token has no claim %q)", ErrNoGroup, p.GroupsClaim)
	}
	return p.profile(token.Subject, all), until, err
}
