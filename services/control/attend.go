package control

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Attend deploys in a slot, tells opened, and follows the deployment, which it cancels if its caller leaves first.
func (c *Control) Attend(ctx context.Context, caller Caller, request client.DeployRequest, opened func(client.Server), emit func(client.Event) error) error {
	team, err := c.team(ctx, caller, access.Deploy)
	if err != nil {
		return err
	}
	release, err := c.takeSlot(ctx, caller)
	if err != nil {
		return err
	}
	defer release()

	lasting := context.WithoutCancel(ctx) // each call to NATS has its own timeout
	settle := func(context.Context, bool) error { return nil }
	// The name of a team's upload has a folder, and the id of a caller's own has none.
	if source := &request.Source; source.Kind == deployment.Upload && !strings.Contains(source.Upload, "/") {
		if caller.bundle, settle, err = c.takeBundle(lasting, caller, source.Upload); err != nil {
			return err
		}
		source.Upload = caller.bundle
	}
	server, err := c.Deploy(ctx, caller, request)
	if err != nil {
		return errors.Join(err, settle(lasting, false))
	}
	opened(server)
	if err = c.Follow(ctx, caller, server.Name, server.Deployment.ID, emit); err != nil {
		err = errors.Join(err, c.cancel(lasting, team, server))
	}
	if err := settle(lasting, true); err != nil {
		c.cfg.Log.Warn("left an upload to be swept", "error", err)
	}
	return err
}

// cancel ends a deployment that is unfinished; its worker notices, and stops. One that has passed the gate goes
// on, since the flip may have been written already.
func (c *Control) cancel(ctx context.Context, team store.Team, shown client.Server) error {
	server, err := c.findServer(ctx, team, shown.Name)
	if err != nil {
		return err
	}
	d, err := c.store.Deployments.Update(ctx, deploymentKey(server.Key, shown.Deployment.ID), func(d *deployment.Deployment) error {
		if d.State.Final() || d.Job == deployment.Flip {
			return errSkip
		}
		d.Workspace = d.Snapshot // the source is its record, since a worker that is stopped saves nothing
		d.Enter(deployment.Cancelled, time.Now())
		return nil
	})
	if err == nil {
		c.cfg.Record("deployment cancelled", d)
	}
	return ignore(err, errSkip, store.ErrNotFound)
}

func (c *Control) serveAttend(ctx context.Context, x *exchange, request client.DeployRequest) error {
	return c.Attend(ctx, x.caller, request, func(server client.Server) { x.settle(server, nil) }, x.emit)
}
