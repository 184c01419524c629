package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	tokenLifetime = 90 * 24 * time.Hour
	// A token that only calls can do less harm, and lies in the configuration of many clients.
	callLifetime = 365 * 24 * time.Hour
	// keepExpired is how long a token is refused as expired, rather than as unknown.
	keepExpired = 30 * 24 * time.Hour

	maxTokenServers = 100
)

type tokenEntry = *store.Entry[store.Token]

// Me returns the caller's own token, which any token may ask for.
func (c *Control) Me(ctx context.Context, caller Caller) (client.Token, error) {
	if err := c.sync(ctx); err != nil {
		return client.Token{}, err
	}
	team, _, err := c.store.Teams.Get(ctx, caller.Token.Team)
	return c.showToken(team, *caller.Token), ignore(err, store.ErrNotFound)
}

// Tokens returns the caller's tokens, or for an admin the team's, oldest first.
func (c *Control) Tokens(ctx context.Context, caller Caller, request client.PageRequest) (client.Page[client.Token], error) {
	team, tokens, err := c.ownTokens(ctx, caller)
	if err != nil {
		return client.Page[client.Token]{}, err
	}
	age := func(e tokenEntry) string {
		return e.Value.Created.UTC().Format("20060102150405.000000000") + e.Value.ID
	}
	return pageOf(tokens, request, age, func(e tokenEntry) client.Token { return c.showToken(team, e.Value) })
}

// AddToken makes a token that is no stronger than the caller's, and does not outlive it.
func (c *Control) AddToken(ctx context.Context, caller Caller, request client.TokenRequest) (client.Token, error) {
	team, token, err := c.reach(ctx, caller, request.Servers)
	if err != nil {
		return client.Token{}, err
	}
	if err := deployment.ValidateName(request.Name); err != nil {
		return client.Token{}, invalid(err)
	}
	member, err := c.holder(ctx, caller, team, request.Member)
	if err != nil {
		return client.Token{}, err
	}
	token.Name, token.Member, token.Role, token.Scope = request.Name, member.ID, caller.Token.Role, request.Scope
	lifetime := tokenLifetime
	switch token.Scope {
	case "":
		if len(token.Servers) == 0 {
			token.Team = caller.Token.Team
		}
	case store.ScopeAgent: // its member's role still decides whether it deploys
	case store.ScopeCall:
		lifetime = callLifetime
	case store.ScopeDeploy:
		if member.Role.Below(store.RoleAdmin) || token.Role.Below(store.RoleAdmin) {
			return client.Token{}, client.Errorf(client.Forbidden,
				"only an admin's token can deploy; have an admin run slipway member set %s --role admin, and make the token", member.Name)
		}
	default:
		return client.Token{}, client.Errorf(client.Invalid, "%.70q is not a scope; give call, deploy or agent, or none", token.Scope)
	}
	now := time.Now()
	if token.Expires, err = access.Expiry(caller.Token, request.Expires, lifetime, now); err != nil {
		return client.Token{}, invalid(err)
	}
	token.Sponsors = caller.Token.Sponsors
	if member.ID != caller.Token.Member && c.member(caller.Token.Member).Person != "" {
		// Or someone who is shut out at the provider could live on in a member of their own making.
		token.Sponsors = distinct(token.Sponsors, []string{caller.Token.Member})
	}
	return c.mintBy(ctx, caller.Token, team, member, token)
}

// reach drafts a token for the named servers, or with none for the team, if the caller's reaches as far.
func (c *Control) reach(ctx context.Context, caller Caller, names []string) (team store.Team, token store.Token, err error) {
	if len(names) > maxTokenServers {
		return team, token, client.Errorf(client.Invalid, "a token may name %d servers; name fewer, or none for all", maxTokenServers)
	}
	if len(names) == 0 {
		team, err = c.team(ctx, caller, access.Own)
	}
	for _, name := range distinct(names) {
		var server deployment.Server
		if team, server, err = c.server(ctx, caller, access.Own, name); err != nil {
			break
		}
		token.Servers = append(token.Servers, server.ID)
	}
	if err != nil {
		return team, token, err
	}
	token.Team = team.ID
	return team, token, c.sync(ctx)
}

// holder returns the member whom a new token is for: the caller, or one whom the caller administers.
func (c *Control) holder(ctx context.Context, caller Caller, team store.Team, name string) (store.Member, error) {
	self := c.member(caller.Token.Member)
	if name == "" || name == self.Name && team.ID == self.Team {
		return self, nil
	}
	if err := caller.may(access.Administer, team.ID, ""); err != nil {
		return self, err
	}
	member, err := c.findMember(ctx, team, name)
	if err != nil {
		return member, err
	}
	if err := checkRole(caller, member.Role); err != nil {
		return member, err
	}
	if member, err = c.guard.Standing(member, time.Now()); err != nil {
		return member, client.Errorf(client.Invalid,
			"%s signs in with the identity provider, and has no current login; have them run slipway login, or paste the URL into their client", name)
	}
	return member, nil
}

// ownTokens returns the team's tokens that the caller may see and revoke, oldest first.
func (c *Control) ownTokens(ctx context.Context, caller Caller) (store.Team, []tokenEntry, error) {
	team, err := c.team(ctx, caller, access.Own)
	if err == nil {
		err = c.sync(ctx)
	}
	if err != nil {
		return team, nil, err
	}
	admin := access.May(caller.Token, access.Administer, team.ID, "")
	tokens := slices.DeleteFunc(c.guard.Tokens(), func(e tokenEntry) bool {
		member := c.member(e.Value.Member)
		reached := member.ID == caller.Token.Member || admin && checkRole(caller, member.Role) == nil
		return !reached || cmp.Or(e.Value.Team, member.Team) != team.ID
	})
	slices.SortFunc(tokens, func(a, b tokenEntry) int { return a.Value.Created.Compare(b.Value.Created) })
	return team, tokens, nil
}

func (c *Control) showToken(team store.Team, token store.Token) client.Token {
	member := c.member(token.Member)
	token, _ = access.Narrow(token, member)
	shown := client.Token{ID: token.ID, Name: token.Name, Member: member.Name, Role: token.Role, Scope: token.Scope, Created: token.Created, Expires: token.Expires}
	if len(token.Makers) > 0 {
		shown.MadeBy = token.Makers[len(token.Makers)-1]
	}
	if token.Team != "" {
		shown.Team = team.Name
	}
	for _, id := range token.Servers {
		shown.Servers = append(shown.Servers, cmp.Or(c.known(id).Name, "(removed)"))
	}
	return shown
}

// collectTokens deletes those that expired long ago, and those whose servers are all gone.
func (c *Control) collectTokens(ctx context.Context, now time.Time) (err error) {
	for _, e := range c.guard.Tokens() {
		token := e.Value
		remains := func(id string) bool { return c.exists(id) || !settled(c.known(id), token.Created, now) }
		if token.Expired(now.Add(-keepExpired)) || len(token.Servers) > 0 && !slices.ContainsFunc(token.Servers, remains) {
			err = errors.Join(err, c.store.Tokens.Delete(ctx, e.Key))
		}
	}
	return err
}
