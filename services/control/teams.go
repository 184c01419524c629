package control

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const maxLinks = 1000

var ownerPattern = regexp.MustCompile(`^[\w-]{1,100}$`)

// Teams returns the teams that the caller may see, by name.
func (c *Control) Teams(ctx context.Context, caller Caller, request client.PageRequest) (none client.Page[client.Team], err error) {
	if err := caller.may(access.View, caller.Token.Team, ""); err != nil {
		return none, err
	}
	teams, err := c.store.Teams.List(ctx, cmp.Or(caller.Token.Team, ">"))
	if err != nil {
		return none, err
	}
	type entry = store.Entry[store.Team]
	teams = slices.DeleteFunc(teams, func(e entry) bool { return !access.Sees(caller.Token, e.Key, "") })
	return pageOf(teams, request, func(e entry) string { return e.Value.Name }, func(e entry) client.Team { return showTeam(e.Value) })
}

// AddTeam adds a team with no members.
func (c *Control) AddTeam(ctx context.Context, caller Caller, request client.TeamRequest) (client.Team, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	if err := cmp.Or(caller.may(access.Operate, "", ""), invalid(deployment.ValidateName(request.Name))); err != nil {
		return client.Team{}, err
	}
	_, err := c.createTeam(ctx, request.Name)
	if errors.Is(err, store.ErrConflict) {
		err = client.Errorf(client.Exists, "there is a team %s already; see slipway member ls --team %[1]s", request.Name)
	}
	return client.Team{Name: request.Name}, err
}

func (c *Control) createTeam(ctx context.Context, name string) (string, error) {
	return create(ctx, c, c.store.Teams, store.TeamKey(name), func(id string) store.Team { return store.Team{ID: id, Name: name} })
}

// RemoveTeam removes a team that has no servers, with its members and the data of the servers it had.
// The record goes last, so a removal that was cut short can be asked for again.
func (c *Control) RemoveTeam(ctx context.Context, caller Caller) (client.Team, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, err := c.team(ctx, caller, access.Operate)
	if err != nil {
		return client.Team{}, err
	}
	if team.Name == store.DefaultTeam {
		return client.Team{}, client.Errorf(client.Invalid, "the team %s holds the first operator, and stays; remove its servers and members instead", team.Name)
	}
	if err := c.emptyTeam(ctx, team); err != nil {
		return client.Team{}, err
	}
	if err := c.store.Teams.Delete(ctx, team.ID); err != nil {
		return client.Team{}, err
	}
	return showTeam(team), c.store.Release(ctx, store.TeamKey(team.Name), team.ID)
}

func (c *Control) emptyTeam(ctx context.Context, team store.Team) (err error) {
	if err := c.sync(ctx); err != nil {
		return err
	}
	servers := slices.DeleteFunc(c.servers.All(), func(e *store.Entry[deployment.Server]) bool { return e.Value.Team != team.ID })
	for _, e := range servers {
		if e.Value.Removed == nil {
			return client.Errorf(client.Exists, "%s still has servers, such as %s; see slipway ls --team %[1]s, and remove them first", team.Name, e.Value.Name)
		}
	}
	for _, e := range servers {
		err = errors.Join(err, c.purge(ctx, e))
	}
	for _, e := range c.members.All() {
		if member := e.Value; member.Team == team.ID && member.Removed.IsZero() {
			member.Removed = time.Now()
			err = errors.Join(err, c.store.Members.Put(ctx, e.Key, member), c.freeMember(ctx, member))
		}
	}
	for _, e := range c.guard.Tokens() {
		if e.Value.Team == team.ID { // an operator's
			err = errors.Join(err, c.store.Tokens.Delete(ctx, e.Key))
		}
	}
	return errors.Join(err, c.store.Builds.Delete(ctx, team.ID), c.store.Registries.Delete(ctx, team.ID))
}

// Link lets the team read an owner's repositories with slipway's GitHub credentials.
func (c *Control) Link(ctx context.Context, caller Caller, owner string) (client.Team, error) {
	return c.changeLinks(ctx, caller, owner, func(team *store.Team, owner string) error {
		team.GitHub = distinct(team.GitHub, []string{owner})
		if len(team.GitHub) > maxLinks {
			return client.Errorf(client.Invalid, "a team may have %d links; remove one with slipway github rm", maxLinks)
		}
		return nil
	})
}

// Unlink undoes Link. What is live stays so.
func (c *Control) Unlink(ctx context.Context, caller Caller, owner string) (client.Team, error) {
	return c.changeLinks(ctx, caller, owner, func(team *store.Team, owner string) error {
		i := slices.Index(team.GitHub, owner)
		if i < 0 {
			return client.Errorf(client.NotFound, "%s is not linked to %s; see slipway team ls", owner, team.Name)
		}
		team.GitHub = slices.Delete(team.GitHub, i, i+1)
		return nil
	})
}

func (c *Control) changeLinks(ctx context.Context, caller Caller, owner string, edit func(*store.Team, string) error) (client.Team, error) {
	team, err := c.team(ctx, caller, access.Operate)
	if err != nil {
		return client.Team{}, err
	}
	if !ownerPattern.MatchString(owner) {
		return client.Team{}, client.Errorf(client.Invalid, "%.70q cannot be a GitHub user or organization; give the OWNER of OWNER/REPO", owner)
	}
	team, err = c.store.Teams.Update(ctx, team.ID, func(team *store.Team) error { return edit(team, strings.ToLower(owner)) })
	return showTeam(team), err
}

func showTeam(team store.Team) client.Team {
	return client.Team{Name: team.Name, GitHub: team.GitHub, Groups: team.Groups, AdminGroups: team.AdminGroups}
}
