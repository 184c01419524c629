package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// keepData is how long a removed server's /data can be restored.
const keepData = 7 * 24 * time.Hour

// Remove ends a server and frees all of it but its data, and with purge that too. If the name has no
// server, purge deletes the data of those that it had.
func (c *Control) Remove(ctx context.Context, caller Caller, name string, purge bool) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	action := access.Withdraw
	if purge {
		action = access.Administer
	}
	_, server, err := c.server(ctx, caller, action, name)
	if err == nil {
		return c.remove(ctx, server.ID, purge)
	}
	if !purge || client.CodeOf(err) != client.NotFound {
		return err
	}
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return err
	}
	removed, err := c.removedAs(ctx, team, name)
	if err == nil && len(removed) == 0 {
		return noServer(name)
	}
	for _, server := range removed {
		err = cmp.Or(err, c.purge(ctx, server))
	}
	return err
}

// remove leaves a tombstone, which tells spawners to stop, and has what a restore needs.
func (c *Control) remove(ctx context.Context, id string, purge bool) error {
	server, err := c.store.Servers.Update(ctx, id, func(server *deployment.Server) error {
		entomb(server, purge)
		return nil
	})
	if err != nil {
		return err
	}
	return c.free(ctx, server)
}

func entomb(server *deployment.Server, purge bool) {
	server.Removed = &deployment.Removal{At: time.Now(), Purge: purge || server.Removed != nil && server.Removed.Purge}
	server.Live = nil
	server.Newest = ""
	server.Resolved = deployment.Resolution{}
	server.Settings.Env, server.Settings.Team = nil, nil
	server.Stopped = false
}

// free deletes what a removed server had. The name goes last, so a tombstone that holds its name is
// one whose removal is not finished.
func (c *Control) free(ctx context.Context, server deployment.Server) error {
	if err := c.collect(ctx, server.ID, time.Now()); err != nil {
		return err
	}
	if err := c.store.Traffic.Delete(ctx, server.ID); err != nil {
		return err
	}
	if err := c.cfg.Bus.DeleteLog(ctx, bus.ServerLogs(server.ID)); err != nil {
		return err
	}
	return c.store.Release(ctx, store.ServerKey(server.Team, server.Name), server.ID)
}

// purge has spawners delete a removed server's data. It gives ErrConflict if the tombstone has changed.
func (c *Control) purge(ctx context.Context, tombstone *store.Entry[deployment.Server]) error {
	server := tombstone.Value
	server.Removed = &deployment.Removal{At: server.Removed.At, Purge: true}
	_, err := c.store.Servers.Swap(ctx, server.ID, server, tombstone.Revision)
	if err == nil {
		c.note("data purged", server)
	}
	return err
}

// removedAs returns the removed servers of a name that still have their data, oldest first.
func (c *Control) removedAs(ctx context.Context, team store.Team, name string) ([]*store.Entry[deployment.Server], error) {
	if err := c.servers.Sync(ctx); err != nil {
		return nil, err
	}
	removed := slices.DeleteFunc(c.servers.All(), func(e *store.Entry[deployment.Server]) bool {
		return e.Value.Team != team.ID || e.Value.Name != name || e.Value.Removed == nil || e.Value.Removed.Purge
	})
	slices.SortFunc(removed, func(a, b *store.Entry[deployment.Server]) int { return a.Value.Removed.At.Compare(b.Value.Removed.At) })
	return removed, nil
}

// restorable returns the last tombstone of a name that has no server. Data is kept by a server's id,
// so reviving the record brings it back. The name may be held by a claim that was never used.
func (c *Control) restorable(ctx context.Context, team store.Team, name, unused string) (none store.Entry[deployment.Server], err error) {
	removed, err := c.removedAs(ctx, team, name)
	if err != nil {
		return none, err
	}
	if len(removed) == 0 {
		return none, client.Errorf(client.NotFound,
			"no data is kept for %s, since none was removed without --purge in the last seven days; leave out --restore-data", name)
	}
	return *removed[len(removed)-1], c.store.Release(ctx, store.ServerKey(team.ID, name), unused)
}

// keepName gives a server its name. A restore revives the record first, since a tombstone that held
// its name would be freed again; if another server took the name meanwhile, this one is removed, and
// keeps its data.
func (c *Control) keepName(ctx context.Context, server deployment.Server) error {
	holder, err := c.store.Claim(ctx, store.ServerKey(server.Team, server.Name), server.ID)
	if err != nil || holder == server.ID {
		return err
	}
	if err := c.remove(ctx, server.ID, false); err != nil {
		return err
	}
	return client.Errorf(client.Exists, "another deploy took the name %s first; see slipway status %[1]s", server.Name)
}
