package control

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	linkLifetime    = 10 * time.Minute
	sessionLifetime = 12 * time.Hour
	// sessionName is the name of a token that a browser holds.
	sessionName = "dashboard"
)

// A link is kept among the tickets, whose own keys have no dot. Its code begins with its maker's id.
func linkKey(code string) string { return "link." + access.Key(code) }

// SignInLink returns a link to the dashboard. Like making any other token, it takes one with no scope.
func (c *Control) SignInLink(ctx context.Context, caller Caller) (client.SignInLink, error) {
	team, err := c.team(ctx, caller, access.Own)
	if err != nil {
		return client.SignInLink{}, err
	}
	link := client.SignInLink{Code: caller.Token.ID + "_" + rand.Text(), Expires: time.Now().Add(linkLifetime)}
	link.URL = c.cfg.DashboardURL + client.LinkPath + "?" + url.Values{"code": {link.Code}, "team": {team.Name}}.Encode()
	return link, c.store.Tickets.Put(ctx, linkKey(link.Code), store.Ticket{Expires: link.Expires})
}

// OpenSession spends a link on a short-lived copy of the token that made it.
func (c *Control) OpenSession(ctx context.Context, _ Caller, request client.SessionRequest) (client.Token, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	now := time.Now()
	maker, err := c.spendLink(ctx, request.Code, now)
	if err != nil {
		return client.Token{}, err
	}
	member := c.member(maker.Member)
	session := maker
	session.Name = sessionName
	if !maker.Session {
		session.Session, session.Behind = true, maker.Expires
	}
	if session.Expires, err = access.Expiry(&maker, "", sessionLifetime, now); err != nil {
		return client.Token{}, err
	}
	team, _, err := c.store.Teams.Get(ctx, maker.Team)
	if ignore(err, store.ErrNotFound) != nil { // an operator's token may have no team
		return client.Token{}, err
	}
	if err := c.forgetSessions(ctx, member, now); err != nil {
		return client.Token{}, err
	}
	shown, err := c.mintBy(ctx, &maker, team, member, session)
	if err == nil {
		c.noteSignIn(member, shown)
	}
	return shown, err
}

// spendLink returns the token that made a link, to one request only.
func (c *Control) spendLink(ctx context.Context, code string, now time.Time) (store.Token, error) {
	link, revision, err := c.store.Tickets.Get(ctx, linkKey(code))
	if err == nil {
		err = c.store.Tickets.DeleteAt(ctx, linkKey(code), revision)
	}
	if err == nil {
		err = c.sync(ctx)
	}
	if ignore(err, store.ErrNotFound, store.ErrConflict) != nil {
		return store.Token{}, err
	}
	if err == nil && now.Before(link.Expires) {
		id, _, _ := strings.Cut(code, "_")
		if maker := c.tokenByID(id); maker != nil && !maker.Value.Expired(now) {
			return maker.Value, nil
		}
	}
	return store.Token{}, client.Errorf(client.Unauthenticated, "this link has been used, has expired or is not whole; get another with slipway dashboard")
}

// forgetSessions deletes a member's expired sessions, which would otherwise crowd their list of tokens.
func (c *Control) forgetSessions(ctx context.Context, member store.Member, now time.Time) (err error) {
	for _, e := range c.guard.Tokens() {
		if e.Value.Member == member.ID && e.Value.Session && e.Value.Expired(now) {
			err = errors.Join(err, c.store.Tokens.Delete(ctx, e.Key))
		}
	}
	return err
}

// EndSession revokes the caller's own token, if it is a session's.
func (c *Control) EndSession(ctx context.Context, caller Caller) (none struct{}, _ error) {
	if !caller.Token.Session {
		return none, client.Errorf(client.Invalid, "this token is not a session of the dashboard; revoke it with slipway token rm")
	}
	if e := c.tokenByID(caller.Token.ID); e != nil {
		if err := c.store.Tokens.Delete(ctx, e.Key); err != nil {
			return none, err
		}
	}
	_ = c.guard.Sync(ctx) // it fails if this request has been ended with its token
	return none, nil
}
