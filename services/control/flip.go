package control

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

var errOutrun = errors.New("the deployment may no longer go live")

// flip points a server at a release that passed the gate, if its deployment is still the newest.
func (c *Control) flip(ctx context.Context, j *job.Job) error {
	if j.Release == nil {
		return errors.New("the deployment passed the gate with no release; deploy again")
	}
	changes, err := c.compareTools(ctx, j.Deployment)
	if err != nil {
		j.Log.Warn("cannot tell which tools changed", "error", err) // no reason to hold back a sound release
	}
	j.Changes = changes
	for {
		_, err := c.store.Servers.Update(ctx, j.Server, func(server *deployment.Server) error { return point(server, j.Deployment) })
		switch {
		case err == nil, errors.Is(err, errSkip):
			return nil
		case errors.Is(err, errOutrun), errors.Is(err, store.ErrNotFound):
			j.Enter(deployment.Superseded, time.Now())
			return nil
		}
		// The write may have landed, and then the deployment must not be called failed.
		j.Log.Warn("will try the flip again", "error", err)
		if !wait.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// point gives errSkip if an earlier attempt has made the deployment live, and errOutrun if none may.
func point(server *deployment.Server, d deployment.Deployment) error {
	switch {
	case server.Removed != nil || outrun(*server, d.ID):
		return errOutrun
	case isLive(*server, d.ID):
		return errSkip
	}
	since := d.ID
	if d.Unchanged && server.Live != nil {
		since = server.Live.Since
	}
	server.Live = &deployment.Pointer{Deployment: d.ID, Since: since, Release: *d.Release, Settings: d.Settings, Handshake: d.Handshake}
	if d.Release.Number >= server.Unmet || d.Unchanged { // a rollback or a change of settings may bring an older one
		server.Unmet = 0
	}
	learn(server, d)
	return nil
}

func isLive(server deployment.Server, id string) bool {
	return server.Live != nil && server.Live.Deployment == id
}

// outrun reports whether a deployment neither is live nor can become so.
func outrun(server deployment.Server, id string) bool {
	return server.Newest != id && !isLive(server, id)
}

// supersede ends a deployment that is unfinished. Its worker notices, and stops.
func (c *Control) supersede(ctx context.Context, key string) error {
	d, err := c.store.Deployments.Update(ctx, key, func(d *deployment.Deployment) error {
		if d.State.Final() {
			return errSkip
		}
		d.Enter(deployment.Superseded, time.Now())
		return nil
	})
	if err == nil {
		c.cfg.Record("deployment superseded", d)
	}
	return ignore(err, errSkip, store.ErrNotFound)
}
