package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Members returns the team's members by name.
func (c *Control) Members(ctx context.Context, caller Caller, request client.PageRequest) (client.Page[client.Member], error) {
	team, err := c.team(ctx, caller, access.View)
	if err == nil {
		err = c.sync(ctx)
	}
	if err != nil {
		return client.Page[client.Member]{}, err
	}
	type entry = *store.Entry[store.Member]
	members := slices.DeleteFunc(c.members.All(), func(e entry) bool { return e.Value.Team != team.ID || !e.Value.Removed.IsZero() })
	show := func(e entry) client.Member { return showMember(c.member(e.Key)) }
	return pageOf(members, request, func(e entry) string { return e.Value.Name }, show)
}

// AddMember adds a member to the team.
func (c *Control) AddMember(ctx context.Context, caller Caller, member client.Member) (client.Member, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return member, err
	}
	if err := deployment.ValidateName(member.Name); err != nil {
		return member, invalid(err)
	}
	member.Role = cmp.Or(member.Role, store.RoleMember)
	if err := checkRole(caller, member.Role); err != nil {
		return member, err
	}
	if member.Name == deployment.Everyone {
		return member, client.Errorf(client.Invalid, "%q stands for a shared server's instance; choose another name", member.Name)
	}
	if _, err = c.createMember(ctx, team.ID, member); errors.Is(err, store.ErrConflict) {
		err = client.Errorf(client.Exists, "%s is a member already; get a token with slipway connect --member %[1]s", member.Name)
	}
	return member, err
}

// SetRole changes a member's role, for the tokens that they have too.
func (c *Control) SetRole(ctx context.Context, caller Caller, name string, request client.RoleRequest) (client.Member, error) {
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return client.Member{}, err
	}
	if err := checkRole(caller, request.Role); err != nil {
		return client.Member{}, err
	}
	member, err := c.changeMember(ctx, caller, team, name, func(member *store.Member) error {
		if member.Person != "" {
			return client.Errorf(client.Invalid,
				"%s signs in, so their groups give their role; change those at the identity provider, or see slipway team set", name)
		}
		member.Role = request.Role
		return nil
	})
	return showMember(member), err
}

// RemoveMember ends a member's access, and deletes all that was theirs.
func (c *Control) RemoveMember(ctx context.Context, caller Caller, name string) (client.Member, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return client.Member{}, err
	}
	// This one write decides: guards refuse the member's tokens, and spawners purge their instances.
	member, err := c.changeMember(ctx, caller, team, name, func(member *store.Member) error {
		member.Removed = time.Now()
		return nil
	})
	if err == nil {
		err = c.freeMember(ctx, member)
	}
	return showMember(member), err
}

func (c *Control) createMember(ctx context.Context, team string, member client.Member) (string, error) {
	return create(ctx, c, c.store.Members, store.MemberKey(team, member.Name), func(id string) store.Member {
		return store.Member{ID: id, Team: team, Name: member.Name, Role: member.Role}
	})
}

func (c *Control) changeMember(ctx context.Context, caller Caller, team store.Team, name string, edit func(*store.Member) error) (store.Member, error) {
	member, err := c.findMember(ctx, team, name)
	if err != nil {
		return member, err
	}
	member, err = c.store.Members.Update(ctx, member.ID, func(member *store.Member) error {
		if err := checkRole(caller, member.Role); err != nil {
			return err
		}
		if isFirstOperator(team, *member) {
			return client.Errorf(client.Invalid, "%s stays an operator, so that the platform always has one; to shut someone out, use slipway token rm", name)
		}
		return edit(member)
	})
	if err != nil {
		return member, err
	}
	return member, c.guard.Sync(ctx)
}

// checkRole says why the caller cannot give a role, or act on a member who has it.
func checkRole(caller Caller, role store.Role) error {
	switch role {
	case store.RoleMember, store.RoleAdmin:
		return nil
	case store.RoleOperator:
		return caller.may(access.Operate, "", "")
	}
	return client.Errorf(client.Invalid, "%.70q is not a role; give --role member, admin or operator", role)
}

// freeMember deletes what the store has of a removed member: anything that is kept by member belongs
// here. It is repeated until their record goes.
func (c *Control) freeMember(ctx context.Context, member store.Member) error {
	errs := []error{c.store.Release(ctx, store.MemberKey(member.Team, member.Name), member.ID), c.freeOwnSecrets(ctx, member.ID)}
	if member.Person != "" {
		errs = append(errs, c.store.Release(ctx, store.SeatKey(member.Team, member.Person), member.ID))
	}
	for _, e := range c.guard.Tokens() {
		if e.Value.Member == member.ID || slices.Contains(e.Value.Sponsors, member.ID) {
			errs = append(errs, c.store.Tokens.Delete(ctx, e.Key))
		}
	}
	sessions, err := c.store.Sessions.List(ctx, member.ID+".*")
	errs = append(errs, err)
	for _, e := range sessions {
		errs = append(errs, c.store.Sessions.Delete(ctx, e.Key))
	}
	errs = append(errs, c.cfg.Bus.DeleteLog(ctx, bus.RunLog("*", member.ID)))
	return errors.Join(errs...)
}

// reconcileMembers finishes removals. A record goes once no spawner needs it.
func (c *Control) reconcileMembers(ctx context.Context, now time.Time) error {
	err := c.abandonInstances(ctx, now)
	hasData := map[string]bool{}
	for _, e := range c.instances.All() {
		hasData[e.Value.Member] = true
	}
	for _, e := range c.members.All() {
		if e.Value.Removed.IsZero() {
			continue
		}
		failed := c.freeMember(ctx, e.Value)
		if failed == nil && !hasData[e.Key] && now.Sub(e.Value.Removed) > grace {
			failed = c.store.Members.Delete(ctx, e.Key)
		}
		err = errors.Join(err, failed)
	}
	return err
}

func showMember(member store.Member) client.Member {
	return client.Member{Name: member.Name, Role: member.Role, SignsIn: member.Person != ""}
}
