package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	recheckEvery = 250 * time.Millisecond
	// However many unknown tokens arrive, the store is asked once in this time.
	catchUpEvery   = 20 * time.Millisecond
	catchUpTimeout = 5 * time.Second
)

// Refusal says why a credential is not accepted, or no longer is, and what to do.
type Refusal string

func (r Refusal) Error() string { return string(r) }

const (
	errUnknown Refusal = "the bearer token is missing or not valid; get one with slipway connect or slipway token add, or from an admin of your team"
	errRevoked Refusal = "the token was revoked; get another from an admin of your team"
	errDemoted Refusal = "the role of the token's member was lowered; try again to see what it still allows"
)

// Identity is who a request is from. Its token has been narrowed by its member's record.
type Identity struct {
	store.Token
	key    string   // of its record in Tokens, if it is of a kind that has one
	groups []string // that an access token names
}

// Guard authenticates requests from its copy of the tokens and members, and ends those that lose their right.
type Guard struct {
	store                *store.Store
	verified, turnedAway verified
	teams                *store.Mirror[store.Team]
	people               *store.Mirror[store.Person]
	tokens               *store.Mirror[store.Token]
	members              *store.Mirror[store.Member]
	missed               chan struct{} // has an element when someone waits for the next round

	mu    sync.Mutex
	next  *round
	holds map[*hold]struct{}
}

// round is one catching up with the store, for all who missed a record before it began.
type round struct {
	done chan struct{}
	err  error
}

type hold struct {
	who  *Identity
	role store.Role
	end  func(error)
}

// NewGuard returns a guard, which must then be run.
func NewGuard(s *store.Store) *Guard {
	return &Guard{
		store:   s,
		teams:   store.NewMirror(s.Teams, nil),
		people:  store.NewMirror(s.People, nil),
		tokens:  store.NewMirror(s.Tokens, nil),
		members: store.NewMirror(s.Members, nil),
		missed:  make(chan struct{}, 1),
		next:    &round{done: make(chan struct{})},
		holds:   map[*hold]struct{}{},
	}
}

// Run keeps the guard current until ctx ends.
func (g *Guard) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{g.tokens.Run, g.members.Run, g.teams.Run, g.people.Run, g.keepCatchingUp, g.keepRechecking} {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

// Sync returns once the guard knows of every write made before the call.
func (g *Guard) Sync(ctx context.Context) error {
	for _, sync := range []func(context.Context) error{g.tokens.Sync, g.members.Sync, g.teams.Sync, g.people.Sync} {
		if err := sync(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Tokens returns the record of every token.
func (g *Guard) Tokens() []*store.Entry[store.Token] { return g.tokens.All() }

// Authenticate returns who a request's Authorization header stands for, or a Refusal.
func (g *Guard) Authenticate(ctx context.Context, header http.Header) (*Identity, error) {
	return g.AuthenticateAt(ctx, header, Resource{})
}

// AuthenticateAt also takes the provider's access tokens for a resource.
func (g *Guard) AuthenticateAt(ctx context.Context, header http.Header, at Resource) (*Identity, error) {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, errUnknown
	}
	if g.tokens.Stale() || g.members.Stale() || g.teams.Stale() || g.people.Stale() { // it may have been revoked since
		if err := g.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	who, err := g.credential(ctx, secret, at)
	if err != nil {
		return nil, err
	}
	token, err := g.current(who, time.Now())
	if err != nil { // its member, team or person may have been written a moment ago
		if err = g.catchUp(ctx); err == nil {
			token, err = g.current(who, time.Now())
		}
	}
	if err != nil {
		return nil, err
	}
	who.Token = token
	return who, nil
}

// credential returns what a secret claims. It is the only step that depends on the kind of credential.
func (g *Guard) credential(ctx context.Context, secret string, at Resource) (*Identity, error) {
	if at.Provider != nil && strings.Count(secret, ".") == 2 {
		return g.accessToken(ctx, secret, at)
	}
	if !strings.HasPrefix(secret, tokenPrefix) {
		return nil, errUnknown
	}
	key := Key(secret)
	record := g.tokens.Peek(key)
	if record == nil { // it may have been made a moment ago
		if err := g.catchUp(ctx); err != nil {
			return nil, err
		}
		if record = g.tokens.Peek(key); record == nil {
			return nil, errUnknown
		}
	}
	return &Identity{Token: record.Value, key: key}, nil
}

// current returns what is left of an identity now.
func (g *Guard) current(who *Identity, now time.Time) (store.Token, error) {
	member := g.members.Peek(who.Member)
	if member == nil || who.key != "" && g.tokens.Peek(who.key) == nil {
		return store.Token{}, errRevoked
	}
	standing, err := g.vouched(who, member.Value, now)
	token, stands := Narrow(who.Token, standing)
	switch {
	case !stands:
		return token, errRevoked
	case err != nil:
		return token, err
	case token.Expired(now) && who.key == "":
		return token, Refusal("the access token expired; get a new one")
	case token.Expired(now):
		return token, Refusal(fmt.Sprintf("the token %q expired at %s; get another with slipway connect or slipway token add, or from an admin of your team", token.Name, moment(token.Expires)))
	}
	return token, nil
}

// Hold calls end with a Refusal within a second of an identity being revoked, expiring, reaching
// fewer teams or falling below a role, unless release comes first. End must not block.
func (g *Guard) Hold(who *Identity, role store.Role, end func(error)) (release func()) {
	h := &hold{who, role, end}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds[h] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.holds, h)
	}
}

// keepRechecking goes by the clock, since an expiry makes no event.
func (g *Guard) keepRechecking(ctx context.Context) error {
	for now := range wait.Every(ctx, recheckEvery) {
		g.mu.Lock()
		for h := range g.holds {
			token, err := g.current(h.who, now)
			if err == nil && (token.Role.Below(h.role) || token.Team != h.who.Team) {
				err = errDemoted
			}
			if err != nil {
				h.end(err)
				delete(g.holds, h)
			}
		}
		g.mu.Unlock()
	}
	return nil
}

// catchUp is Sync for requests, which share one round.
func (g *Guard) catchUp(ctx context.Context) error {
	g.mu.Lock()
	r := g.next
	g.mu.Unlock()
	select {
	case g.missed <- struct{}{}:
	default:
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *Guard) keepCatchingUp(ctx context.Context) error {
	for ctx.Err() == nil {
		select {
		case <-g.missed:
		case <-ctx.Done():
			continue
		}
		g.mu.Lock()
		r := g.next
		g.next = &round{done: make(chan struct{})}
		g.mu.Unlock()
		limited, cancel := context.WithTimeout(ctx, catchUpTimeout)
		if err := g.Sync(limited); err != nil {
			r.err = fmt.Errorf("cannot read tokens from NATS: %w", err)
		}
		cancel()
		close(r.done)
		wait.For(ctx, catchUpEvery)
	}
	g.next.err = errors.New("slipway is stopping; try again once it is back")
	close(g.next.done)
	return nil
}
