package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	firstTeam   = "default"
	firstMember = "admin"
)

// Bootstrap makes the first team and member if they are missing, and returns an operator's token:
// the known one if it is still valid, or else a new one. It may be called before Run.
func (c *Control) Bootstrap(ctx context.Context, knownSecret string) (operatorSecret string, err error) {
	team, err := create(ctx, c, c.store.Teams, store.TeamKey(firstTeam), func(id string) store.Team {
		return store.Team{ID: id, Name: firstTeam}
	})
	if ignore(err, store.ErrConflict) != nil {
		return "", err
	}
	member, err := c.createMember(ctx, team, firstMember)
	if ignore(err, store.ErrConflict) != nil {
		return "", err
	}
	known, _, err := c.store.Tokens.Get(ctx, access.Key(knownSecret))
	switch {
	case ignore(err, store.ErrNotFound) != nil:
		return "", err
	case known.Operator:
		return knownSecret, nil
	}
	return access.Mint(ctx, c.store, store.Token{Team: team, Member: member, Operator: true})
}

func (c *Control) createMember(ctx context.Context, team, name string) (string, error) {
	return create(ctx, c, c.store.Members, store.MemberKey(team, name), func(id string) store.Member {
		return store.Member{ID: id, Team: team, Name: name}
	})
}

// AddMember adds a member to the team.
func (c *Control) AddMember(ctx context.Context, caller Caller, member client.Member) (client.Member, error) {
	team, err := c.manage(ctx, caller)
	if err != nil {
		return member, err
	}
	if err := invalid(deployment.ValidateName(member.Name)); err != nil {
		return member, err
	}
	if member.Name == deployment.Everyone {
		return member, client.Errorf(client.Invalid, "%q stands for a shared server's instance; choose another name", member.Name)
	}
	if _, err = c.createMember(ctx, team.ID, member.Name); errors.Is(err, store.ErrConflict) {
		err = client.Errorf(client.Exists, "%s is a member already; get a token with slipway connect --member %[1]s", member.Name)
	}
	return member, err
}

// Members returns the team's members by name.
func (c *Control) Members(ctx context.Context, caller Caller) ([]client.Member, error) {
	team, err := c.manage(ctx, caller)
	if err == nil {
		err = c.members.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	members := []client.Member{}
	for _, member := range c.members.All() {
		if member.Value.Team == team.ID {
			members = append(members, client.Member{Name: member.Value.Name})
		}
	}
	slices.SortFunc(members, func(a, b client.Member) int { return strings.Compare(a.Name, b.Name) })
	return members, nil
}
