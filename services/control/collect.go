package control

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// grace is how long a record may wait for the write that refers to it.
const grace = 2 * writeTimeout

// sweepEvery is long, since a sweep reads every record.
const sweepEvery = time.Hour

// sweep has the store drop the markers of deletions, and the chunks of interrupted writes.
func (c *Control) sweep(ctx context.Context, now time.Time) error {
	if c.backingUp(ctx) { // a backup learns from the markers what was deleted as it read
		return nil
	}
	return c.store.Sweep(ctx, c.cfg.Bus, now)
}

// collect deletes the deployments, logs, blobs, secrets, heads and tokens that no server has a use for:
// those of one server, or if only is empty, of all. It is safe beside any other operation, on any replica.
func (c *Control) collect(ctx context.Context, only string, now time.Time) error {
	// Things are read before what may refer to them, so no reference made in between is missed.
	blobs, err := c.store.Blobs.List(ctx, only)
	if err != nil {
		return err
	}
	restoring := c.backingUp(ctx) // a restore stores a blob before the record that refers to it
	secrets, err := c.store.Secrets.List(ctx, cmp.Or(only, "*")+".*")
	if err != nil {
		return err
	}
	variables, err := c.store.Variables.List(ctx, ">")
	if err != nil {
		return err
	}
	if err := c.sync(ctx); err != nil {
		return err
	}
	servers := map[string]deployment.Server{}
	for _, e := range c.servers.All() {
		servers[e.Key] = e.Value
	}
	if err := c.deployments.Sync(ctx); err != nil {
		return err
	}

	errs := []error{c.collectTokens(ctx, now), c.dropHeads(ctx)}
	used := uses{}
	for _, server := range servers {
		used.server(server)
	}
	for _, e := range variables {
		if only == "" || strings.HasPrefix(e.Key, only+".") {
			errs = append(errs, c.collectVariables(ctx, e, used, now))
		}
	}
	for _, e := range c.instances.All() {
		used[e.Value.Saved.Name] = true
	}
	for id, history := range c.histories(only) {
		for _, d := range used.history(servers[id], history, now) {
			errs = append(errs, c.deleteDeployment(ctx, d))
		}
	}
	for _, e := range secrets {
		owner, id, _ := strings.Cut(e.Key, ".")
		if !used[id] && !used[owner] && settled(servers[owner], deployment.Born(id), now) {
			errs = append(errs, c.store.Secrets.Delete(ctx, e.Key))
		}
	}
	// A backup that begins after this has no record that refers to what was unused before.
	if restoring || c.backingUp(ctx) {
		blobs = nil
	}
	for _, name := range blobs {
		if !used[name] && !used[path.Dir(name)] {
			errs = append(errs, c.store.Blobs.Delete(ctx, name))
		}
	}
	return errors.Join(errs...)
}

// collectVariables deletes a team's variables if it is gone, or a member's if their server is. Otherwise they are in use.
func (c *Control) collectVariables(ctx context.Context, e store.Entry[deployment.Variables], used uses, now time.Time) (err error) {
	var gone bool
	server, owner, ofMember := strings.Cut(e.Key, ".")
	if ofMember {
		gone = !c.exists(server)
	} else {
		owner = e.Key
		_, _, err = c.store.Teams.Get(ctx, owner)
		gone = errors.Is(err, store.ErrNotFound)
	}
	if !gone {
		used.ids(e.Value.Env)
		if now.Sub(e.Value.Changed) <= grace { // a process may be starting with the values before
			used[owner] = true
		}
		return err
	}
	for _, id := range e.Value.Env {
		if err := c.store.Secrets.Delete(ctx, owner+"."+id); err != nil {
			return err
		}
	}
	return ignore(c.store.Variables.DeleteAt(ctx, e.Key, e.Revision), store.ErrConflict)
}

// deleteDeployment takes the log first, since only the record leads to it.
func (c *Control) deleteDeployment(ctx context.Context, d deployment.Deployment) error {
	if err := c.cfg.Bus.DeleteLog(ctx, bus.BuildLog(d.Server, d.ID)); err != nil {
		return err
	}
	return c.store.Deployments.Delete(ctx, d.Key())
}

// settled reports whether no operation under way can still give a server's record a use.
func settled(server deployment.Server, born, now time.Time) bool {
	return now.Sub(born) > grace || server.Removed != nil && !born.After(server.Removed.At)
}

// dropHeads deletes the heads that nobody keeps current any more.
func (c *Control) dropHeads(ctx context.Context) error {
	heads := c.heads.All()
	if err := c.servers.Sync(ctx); err != nil {
		return err
	}
	var err error
	for _, e := range heads {
		if server := c.known(e.Key); server.Follows() == deployment.Off {
			err = errors.Join(err, ignore(c.store.Heads.DeleteAt(ctx, e.Key, e.Revision), store.ErrConflict))
		}
	}
	return err
}
