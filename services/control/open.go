package control

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// draft is a deployment of a server's source and settings, from the first job on.
func draft(server deployment.Server, trigger deployment.Trigger) deployment.Deployment {
	d := deployment.Deployment{Trigger: trigger, Source: server.Source, Settings: server.Settings, Job: deployment.Fetch}
	if server.Source.Kind == deployment.Remote {
		skipBuild(&d, deployment.Release{Number: server.Count + 1, URL: server.Source.URL}, nil)
	}
	return d
}

// skipBuild has a draft begin at the gate, with a release that needs no build.
func skipBuild(d *deployment.Deployment, release deployment.Release, plan *deployment.Plan) {
	d.Job = deployment.Gate
	d.Release, d.Commit, d.Plan = &release, release.Commit, plan
}

// open writes a draft, and the server as given with that as its newest deployment, if the server is
// still at a revision. That one write decides: until then the deployment is nobody's, and after it
// reconcile would do the rest.
func (c *Control) open(ctx context.Context, server *deployment.Server, revision uint64, d deployment.Deployment) (deployment.Deployment, error) {
	d.ID, d.Number = deployment.NewID(), server.Count+1
	d.Server, d.Team, d.Name = server.ID, server.Team, server.Name
	d.Base = server.Live
	d.Enter(deployment.Queued, time.Now())
	if err := c.store.Deployments.Put(ctx, d.Key(), d); err != nil {
		return d, err
	}
	previous := server.Newest
	server.Newest, server.Count = d.ID, d.Number
	if !resolves(d) {
		server.Resolved.Number = d.Number
	}
	_, err := c.store.Servers.Swap(ctx, server.ID, *server, revision)
	if errors.Is(err, store.ErrConflict) { // after any other error the write may have landed
		if err := c.store.Deployments.Delete(ctx, d.Key()); err != nil {
			return d, err
		}
	}
	if err != nil {
		return d, err
	}

	err = c.cfg.Bus.Nudge(ctx, d)
	if previous != "" && outrun(*server, previous) {
		err = errors.Join(err, c.supersede(ctx, deploymentKey(server.ID, previous)))
	}
	if err != nil {
		c.cfg.Log.Warn("a new deployment waits for the next reconciliation", "server", server.Name, "error", err)
	}
	return d, nil
}

// revision edits a server, and returns the draft to open with the edit, if any. It may be called again.
type revision func(ctx context.Context, server *deployment.Server, newest deployment.Deployment) (*deployment.Deployment, error)

// revise changes a server that exists, in one compare-and-set.
func (c *Control) revise(ctx context.Context, caller Caller, action access.Action, name string, edit revision) (client.Configured, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	for {
		if revised, err := c.tryRevise(ctx, caller, action, name, edit); !errors.Is(err, store.ErrConflict) {
			return revised, err
		}
	}
}

func (c *Control) tryRevise(ctx context.Context, caller Caller, action access.Action, name string, edit revision) (none client.Configured, err error) {
	team, current, err := c.serverEntry(ctx, caller, action, name)
	if err != nil {
		return none, err
	}
	server := current.Value
	newest, err := c.catchUp(ctx, &server)
	if err != nil {
		return none, err
	}
	d, err := edit(ctx, &server, newest)
	if err != nil {
		return none, err
	}
	if d != nil {
		newest, err = c.open(ctx, &server, current.Revision, *d)
	} else {
		_, err = c.store.Servers.Swap(ctx, server.ID, server, current.Revision)
	}
	shown := c.showServer(caller, team, server, newest, c.instancesOf(server.ID))
	return client.Configured{Server: shown, Opened: d != nil}, err
}

func deploymentKey(server, id string) string {
	return deployment.Deployment{Server: server, ID: id}.Key()
}
