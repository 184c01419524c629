package control

import (
	"context"
	"errors"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Caller is a token as an access.Identity has it, and the name of the team that it asks to act on.
type Caller struct {
	Token *store.Token
	Team  string
	// bundle is the upload of its own that it has taken for this deploy.
	bundle string
}

// may says why the caller cannot take an action, if it cannot.
func (caller Caller) may(action access.Action, team, server string) error {
	token := caller.Token
	if access.May(token, action, team, server) {
		return nil
	}
	why := "it is only for some servers; use one that is not"
	switch role, _ := action.Needs(); {
	case token.Scope == store.ScopeAgent && !action.Within(token.Scope):
		why = "it can only do what the agent tools do; use one with no such scope"
	case !action.Within(token.Scope):
		why = "it can only " + string(token.Scope) + "; use one with no such scope"
	case token.Role.Below(role):
		why = "that takes an " + string(role) + "; ask one"
	}
	return client.Errorf(client.Forbidden, "this token may not %s: %s", action, why)
}

// team returns the caller's team, if the caller may take an action on it.
func (c *Control) team(ctx context.Context, caller Caller, action access.Action) (store.Team, error) {
	team, err := c.findTeam(ctx, caller)
	if err != nil {
		return team, err
	}
	return team, caller.may(action, team.ID, "")
}

// server returns a server, if the caller may take an action on it.
func (c *Control) server(ctx context.Context, caller Caller, action access.Action, name string) (store.Team, deployment.Server, error) {
	team, server, err := c.serverEntry(ctx, caller, action, name)
	return team, server.Value, err
}

// serverEntry is server with the record's revision. What the caller may not see seems not to exist.
func (c *Control) serverEntry(ctx context.Context, caller Caller, action access.Action, name string) (team store.Team, server store.Entry[deployment.Server], err error) {
	if team, err = c.findTeam(ctx, caller); err != nil {
		return team, server, err
	}
	if server, err = c.findServer(ctx, team, name); err != nil {
		return team, server, err
	}
	if !access.Sees(caller.Token, team.ID, server.Key) {
		return team, server, noServer(name)
	}
	return team, server, caller.may(action, team.ID, server.Key)
}

func (c *Control) findTeam(ctx context.Context, caller Caller) (store.Team, error) {
	team, err := find(ctx, c.store, c.store.Teams, store.TeamKey(caller.Team))
	if errors.Is(err, store.ErrNotFound) || err == nil && !access.Sees(caller.Token, team.Key, "") {
		err = client.Errorf(client.NotFound, "there is no team %.70q for this token; check --team", caller.Team)
	}
	return team.Value, err
}

func (c *Control) findServer(ctx context.Context, team store.Team, name string) (store.Entry[deployment.Server], error) {
	server, err := find(ctx, c.store, c.store.Servers, store.ServerKey(team.ID, name))
	if errors.Is(err, store.ErrNotFound) || server.Value.Removed != nil {
		err = noServer(name)
	}
	return server, err
}

func (c *Control) findMember(ctx context.Context, team store.Team, name string) (store.Member, error) {
	member, err := find(ctx, c.store, c.store.Members, store.MemberKey(team.ID, name))
	if errors.Is(err, store.ErrNotFound) || !member.Value.Removed.IsZero() {
		err = client.Errorf(client.NotFound, "there is no member %.70q; see slipway member ls", name)
	}
	return member.Value, err
}

func noServer(name string) error {
	return client.Errorf(client.NotFound, "there is no server %.70q; see slipway ls", name)
}

// invalid presents the first of the errors, if any, as the caller's mistake.
func invalid(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return client.Errorf(client.Invalid, "%v", err)
		}
	}
	return nil
}
