package control

import (
	"context"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// nodeCheck is how often a wait looks for nodes that have died. A record that expires makes no event.
const nodeCheck = time.Second

// Restart replaces a server's processes, and returns once they have been. Asked to discard data, it
// frees the stranded instances instead, and leaves the others running.
func (c *Control) Restart(ctx context.Context, caller Caller, name string, request client.RestartRequest) (client.Server, error) {
	if request != (client.RestartRequest{}) {
		return c.discardData(ctx, caller, name, request)
	}
	return c.change(ctx, caller, name,
		func(server *deployment.Server) error { server.Restarts++; return invalid(server.Unavailable()) },
		func(server deployment.Server, i deployment.Instance) bool { return i.Restarts >= server.Restarts })
}

// Stop ends a server's processes until Start, and returns once they have ended.
func (c *Control) Stop(ctx context.Context, caller Caller, name string) (client.Server, error) {
	return c.change(ctx, caller, name,
		func(server *deployment.Server) error { server.Stopped = true; return nil },
		func(_ deployment.Server, i deployment.Instance) bool { return i.State == deployment.Stopped })
}

// Start lets a stopped server take calls again. The first of them starts its process.
func (c *Control) Start(ctx context.Context, caller Caller, name string) (client.Server, error) {
	return c.change(ctx, caller, name,
		func(server *deployment.Server) error { server.Stopped = false; return nil },
		func(deployment.Server, deployment.Instance) bool { return true })
}

type caughtUp func(deployment.Server, deployment.Instance) bool

// change edits a server's record, and waits for its instances to follow.
func (c *Control) change(ctx context.Context, caller Caller, name string, edit func(*deployment.Server) error, done caughtUp) (client.Server, error) {
	server, err := c.editServer(ctx, caller, name, edit)
	if err != nil {
		return client.Server{}, err
	}
	if err := c.awaitInstances(ctx, server, done); err != nil {
		return client.Server{}, err
	}
	return c.Status(ctx, caller, name)
}

// editServer makes an admin's change that needs no deployment.
func (c *Control) editServer(ctx context.Context, caller Caller, name string, edit func(*deployment.Server) error) (deployment.Server, error) {
	_, server, err := c.server(ctx, caller, access.Administer, name)
	if err != nil {
		return deployment.Server{}, err
	}
	return c.store.Servers.Update(ctx, server.ID, func(server *deployment.Server) error {
		if server.Removed != nil {
			return noServer(name)
		}
		return edit(server)
	})
}

func (c *Control) awaitInstances(ctx context.Context, server deployment.Server, done caughtUp) error {
	if err := c.sync(ctx); err != nil {
		return err
	}
	for deadline := time.Now().Add(c.cfg.InstanceWait); time.Now().Before(deadline); {
		waiting, cancel := context.WithTimeout(ctx, min(nodeCheck, time.Until(deadline)))
		err := c.instances.Await(waiting, func() bool { return c.followed(waiting, server, done) })
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	return client.Errorf(client.Timeout,
		"the change is saved, but not every instance of %s has followed within %v; see slipway status %[1]s", server.Name, c.cfg.InstanceWait)
}

// followed reports whether there is nothing left to wait for. A dead node runs no process, and a
// later stop, start or rm has overruled this change.
func (c *Control) followed(ctx context.Context, server deployment.Server, done caughtUp) bool {
	if now := c.known(server.ID); now.Removed != nil || now.Stopped != server.Stopped {
		return true
	}
	for _, e := range c.instances.Under(server.ID) {
		if !done(server, e.Value) && !c.store.Gone(ctx, e.Value.Node) {
			return false
		}
	}
	return true
}
