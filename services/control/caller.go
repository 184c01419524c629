package control

import (
	"context"
	"errors"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Caller is an authenticated token, and the name of the team that it asks to act on.
type Caller struct {
	Token *store.Token
	Team  string
}

// manage returns the caller's team, if the caller may see and change all of it.
func (c *Control) manage(ctx context.Context, caller Caller) (store.Team, error) {
	if !caller.Token.Operator {
		return store.Team{}, client.Errorf(client.Forbidden, "this token can only call tools; use the operator's, which slipway up leaves in client.json")
	}
	return c.findTeam(ctx, caller.Team)
}

// manageServer returns a server that the caller may see and change.
func (c *Control) manageServer(ctx context.Context, caller Caller, name string) (store.Team, deployment.Server, error) {
	team, err := c.manage(ctx, caller)
	if err != nil {
		return team, deployment.Server{}, err
	}
	server, err := c.findServer(ctx, team, name)
	return team, server.Value, err
}

// callable returns a server whose tools the caller may call. Its refusal does not tell what exists.
func (c *Control) callable(ctx context.Context, caller Caller, name string) (*store.Entry[deployment.Server], error) {
	var server store.Entry[deployment.Server]
	team, err := c.findTeam(ctx, caller.Team)
	if err == nil {
		server, err = c.findServer(ctx, team, name)
	}
	if client.CodeOf(err) == client.NotFound && !caller.Token.Operator || err == nil && !access.MayCall(caller.Token, &server.Value) {
		return nil, client.Errorf(client.Forbidden, "this token may not call %.70q; get one that may with slipway connect", name)
	}
	return &server, err
}

func (c *Control) findTeam(ctx context.Context, name string) (store.Team, error) {
	team, err := find(ctx, c.store, c.store.Teams, store.TeamKey(name))
	if errors.Is(err, store.ErrNotFound) {
		err = client.Errorf(client.NotFound, "there is no team %.70q; check --team", name)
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
	if errors.Is(err, store.ErrNotFound) {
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
