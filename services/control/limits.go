package control

import (
	"context"
	"slices"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Limits returns a team's limits.
func (c *Control) Limits(ctx context.Context, caller Caller) (limits []client.Limit, err error) {
	team, err := c.team(ctx, caller, access.View)
	if err != nil {
		return nil, err
	}
	for _, limit := range store.Limits() {
		limits = append(limits, showLimit(team, limit))
	}
	return limits, nil
}

// SetLimit gives a team a limit of its own.
func (c *Control) SetLimit(ctx context.Context, caller Caller, name string, request client.LimitRequest) (client.Limit, error) {
	return c.changeLimit(ctx, caller, store.Limit(name), func(limits map[store.Limit]int64) error {
		if request.Value < 1 {
			return client.Errorf(client.Invalid, "a limit is above zero; for the default, use slipway team limit rm %s", name)
		}
		limits[store.Limit(name)] = request.Value
		return nil
	})
}

// ResetLimit puts a team's limit back to the default.
func (c *Control) ResetLimit(ctx context.Context, caller Caller, name string) (client.Limit, error) {
	return c.changeLimit(ctx, caller, store.Limit(name), func(limits map[store.Limit]int64) error {
		delete(limits, store.Limit(name))
		return nil
	})
}

func (c *Control) changeLimit(ctx context.Context, caller Caller, limit store.Limit, edit func(map[store.Limit]int64) error) (client.Limit, error) {
	team, err := c.team(ctx, caller, access.Operate)
	if err != nil {
		return client.Limit{}, err
	}
	if limit.Default() == 0 {
		return client.Limit{}, client.Errorf(client.NotFound, "there is no limit %.70q; use one of %v", limit, store.Limits())
	}
	team, err = c.store.Teams.Update(ctx, team.ID, func(team *store.Team) error {
		if team.Limits == nil {
			team.Limits = map[store.Limit]int64{}
		}
		return edit(team.Limits)
	})
	return showLimit(team, limit), err
}

func showLimit(team store.Team, limit store.Limit) client.Limit {
	return client.Limit{Name: limit, Value: team.Limit(limit), Default: limit.Default()}
}

// arrivals has the servers that are being added, which the mirror may not show yet.
type arrivals struct {
	mu  sync.Mutex
	all []*arrival
}

type arrival struct{ team, name string }

// join returns the other names that are being added to a team, and counts this one among them until done.
func (a *arrivals) join(team, name string) (others map[string]bool, done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	others = map[string]bool{}
	for _, other := range a.all {
		if other.team == team && other.name != name {
			others[other.name] = true
		}
	}
	own := &arrival{team, name}
	a.all = append(a.all, own)
	return others, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.all = slices.DeleteFunc(a.all, func(other *arrival) bool { return other == own })
	}
}

// makeRoom refuses a server that would take its team past the limit. Call done once it is written, or is not.
func (c *Control) makeRoom(ctx context.Context, team store.Team, name string) (done func(), err error) {
	names, done := c.arrivals.join(team.ID, name)
	if err := c.servers.Sync(ctx); err != nil {
		return done, err
	}
	for _, e := range c.servers.All() {
		if e.Value.Team == team.ID && e.Value.Removed == nil {
			names[e.Value.Name] = true
		}
	}
	if !names[name] && int64(len(names)) >= team.Limit(store.LimitServers) {
		return done, client.Errorf(client.Limited, "%s cannot be added until another server is removed: %s", name, team.AtLimit(store.LimitServers))
	}
	return done, nil
}
