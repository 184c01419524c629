package control

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	maxGroups      = 100
	maxGroupName   = 500
	recheckWorkers = 8
)

// SetGroups says which of the provider's groups make members of the team, and which admins.
func (c *Control) SetGroups(ctx context.Context, caller Caller, request client.GroupsRequest) (client.Team, error) {
	team, err := c.team(ctx, caller, access.Operate)
	if err != nil {
		return client.Team{}, err
	}
	team, err = c.store.Teams.Update(ctx, team.ID, func(team *store.Team) error {
		if err := replaceGroups(&team.Groups, request.Groups); err != nil {
			return err
		}
		return replaceGroups(&team.AdminGroups, request.AdminGroups)
	})
	if err == nil {
		err = c.guard.Sync(ctx)
	}
	return showTeam(team), err
}

func replaceGroups(groups, given *[]string) error {
	if given == nil {
		return nil
	}
	if len(*given) > maxGroups {
		return client.Errorf(client.Invalid, "a role may have %d groups; give fewer", maxGroups)
	}
	for _, group := range *given {
		if group == "" || len(group) > maxGroupName || group != strings.TrimSpace(group) || strings.ContainsFunc(group, unicode.IsControl) {
			return client.Errorf(client.Invalid, "%.70q cannot be a group; give it as the provider's claim has it, in up to %d bytes", group, maxGroupName)
		}
	}
	*groups = distinct(*given)
	return nil
}

// keepRechecking asks the provider about everyone who has signed in, once in each interval.
func (c *Control) keepRechecking(ctx context.Context) {
	if c.cfg.SignIn == nil {
		return
	}
	interval := c.cfg.SignIn.Interval()
	for ticks := time.Tick(interval / 10); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		people, seated := c.guard.People(), map[string]bool{}
		if c.members.Sync(ctx) != nil { // a member that is missed would cost a person their sign-in
			continue
		}
		for _, e := range c.members.All() {
			seated[e.Value.Person] = seated[e.Value.Person] || e.Value.Removed.IsZero()
		}
		var group errgroup.Group
		group.SetLimit(recheckWorkers)
		for _, e := range people {
			if time.Since(e.Value.Asked) >= interval*9/10 && ctx.Err() == nil {
				group.Go(func() error {
					return ignore(c.recheck(ctx, e, seated[e.Key]), store.ErrConflict, store.ErrNotFound)
				})
			}
		}
		if err := group.Wait(); err != nil {
			c.cfg.Log.Warn("will ask the identity provider again", "error", err)
		}
	}
}

// recheck goes on through a shutdown, since the provider may honour a refresh token only once.
func (c *Control) recheck(ctx context.Context, e *store.Entry[store.Person], seated bool) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	person, now := e.Value, time.Now()
	switch {
	case !seated:
		return c.store.People.DeleteAt(ctx, e.Key, e.Revision)
	case person.Refresh == nil && (person.Suspended || now.Before(person.Until)):
		return nil
	case person.Refresh == nil:
		return c.keepPerson(ctx, *e, person)
	}
	// No other replica asks until this one has given up, however short the interval is.
	person.Asked = now.Add(writeTimeout)
	if _, err := c.store.People.Swap(ctx, e.Key, person, e.Revision); err != nil {
		return err
	}
	person.Asked = now
	answer, failed := c.cfg.SignIn.Recheck(ctx, e.Key, person)
	err := c.replacePerson(ctx, e.Key, answer, func(known store.Entry[store.Person]) bool {
		return known.Revision != 0 && bytes.Equal(known.Value.Refresh, person.Refresh) // or they have signed in since
	})
	return cmp.Or(failed, err)
}
