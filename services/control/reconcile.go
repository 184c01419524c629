package control

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	reconcileEvery   = 30 * time.Second
	reconcileTimeout = 5 * time.Minute
)

// keep does a chore at once, and then at intervals until ctx ends.
func (c *Control) keep(ctx context.Context, chore string, every time.Duration, do func(context.Context, time.Time) error) {
	try := func(now time.Time) {
		if err := do(ctx, now); err != nil && ctx.Err() == nil {
			c.cfg.Log.Warn("will "+chore+" again", "error", err)
		}
	}
	try(time.Now())
	for now := range wait.Every(ctx, every) {
		try(now)
	}
}

// reconcile finishes what a killed process left half done, and deletes what has had its time.
func (c *Control) reconcile(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	if err := c.sync(ctx); err != nil {
		return err
	}
	// Each step runs even if one before it failed.
	return errors.Join(
		c.reconcileOrphans(ctx),
		c.reconcileDeployments(ctx),
		c.reconcileServers(ctx, now),
		c.reconcileMembers(ctx, now),
		c.follow(ctx, c.servers.All(), now),
		c.reconcileTeamSecrets(ctx),
		c.expireWorkspaces(ctx, now),
		c.expireBundles(ctx, now),
		c.collect(ctx, "", now),
	)
}

func (c *Control) reconcileDeployments(ctx context.Context) (err error) {
	for _, e := range c.deployments.All() {
		d := e.Value
		server := c.known(d.Server)
		switch {
		case d.State.Final():
		case d.Number > server.Count: // its deploy is under way, or died unanswered; collect has the last word
		case outrun(server, d.ID):
			err = errors.Join(err, c.supersede(ctx, e.Key))
		default:
			err = errors.Join(err, c.cfg.Bus.Nudge(ctx, d))
		}
	}
	return err
}

func (c *Control) reconcileServers(ctx context.Context, now time.Time) error {
	names, err := c.store.Names.List(ctx, ">")
	if err != nil {
		return err
	}
	holders := map[string]string{}
	for _, name := range names {
		holders[name.Key] = name.Value
	}
	for _, e := range c.servers.All() {
		server := e.Value
		named := holders[store.ServerKey(server.Team, server.Name)] == server.ID
		var failed error
		switch removed := server.Removed; {
		case removed == nil && !named, removed != nil && named:
			failed = c.repairName(ctx, server.ID)
		case removed == nil:
		case !removed.Purge && now.Sub(removed.At) > keepData:
			failed = c.purge(ctx, e)
		case removed.Purge && len(c.instances.Under(server.ID)) == 0 && now.Sub(removed.At) > grace:
			failed = c.forget(ctx, e)
		}
		err = errors.Join(err, ignore(failed, store.ErrConflict, store.ErrNotFound))
	}
	return err
}

// repairName finishes a removal or a restore. It reads afresh, since either may have just finished.
func (c *Control) repairName(ctx context.Context, id string) error {
	server, _, err := c.store.Servers.Get(ctx, id)
	switch {
	case err != nil:
		return err
	case server.Removed != nil:
		return c.free(ctx, server)
	}
	if err := c.keepName(ctx, server); client.CodeOf(err) != client.Exists {
		return err
	}
	c.note("server removed", server)
	return nil
}

// forget deletes a tombstone that no spawner needs, and what its processes printed as they stopped.
func (c *Control) forget(ctx context.Context, tombstone *store.Entry[deployment.Server]) error {
	if err := c.cfg.Bus.DeleteLog(ctx, bus.ServerLogs(tombstone.Key)); err != nil {
		return err
	}
	return c.store.Servers.DeleteAt(ctx, tombstone.Key, tombstone.Revision)
}
