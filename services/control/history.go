package control

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Deployments returns a server's kept deployments, newest first.
func (c *Control) Deployments(ctx context.Context, caller Caller, name string) ([]client.Deployment, error) {
	_, server, err := c.server(ctx, caller, access.Watch, name)
	if err == nil {
		err = c.deployments.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	shown := []client.Deployment{}
	for _, d := range c.history(server.ID) {
		if d.Number < server.Count || d.ID == server.Newest { // any other is not opened yet, or lost the race to be
			shown = append(shown, showDeployment(d))
		}
	}
	return shown, nil
}

// Deployment returns one of a server's deployments, with its plan.
func (c *Control) Deployment(ctx context.Context, caller Caller, name string, number int) (client.Deployment, error) {
	_, server, err := c.server(ctx, caller, access.Watch, name)
	if err != nil {
		return client.Deployment{}, err
	}
	d, err := c.findDeployment(ctx, server, number)
	shown := showDeployment(d)
	shown.Plan = d.Plan
	return shown, err
}

func (c *Control) serveDeployment(ctx context.Context, x *exchange, _ nothing) (client.Deployment, error) {
	number, err := strconv.Atoi(x.r.PathValue("number"))
	if err != nil {
		return client.Deployment{}, client.Errorf(client.Invalid, "%.70q is not the number of a deployment; give one such as 1", x.r.PathValue("number"))
	}
	return c.Deployment(ctx, x.caller, x.server(), number)
}

func (c *Control) findDeployment(ctx context.Context, server deployment.Server, number int) (deployment.Deployment, error) {
	if err := c.deployments.Sync(ctx); err != nil {
		return deployment.Deployment{}, err
	}
	if number == server.Count {
		return c.newest(ctx, server)
	}
	for _, d := range c.history(server.ID) {
		if d.Number == number {
			return d, nil
		}
	}
	return deployment.Deployment{}, client.Errorf(client.NotFound,
		"%s has no deployment %d; its newest is %d, and the last %d are kept", server.Name, number, server.Count, keepDeployments)
}

// Calls returns a server's last hour of tool calls: every member's for an admin, else the caller's own.
func (c *Control) Calls(ctx context.Context, caller Caller, name string) (calls client.Calls, err error) {
	team, server, err := c.server(ctx, caller, access.View, name)
	if err != nil {
		return calls, err
	}
	member := caller.Token.Member
	if access.May(caller.Token, access.Administer, team.ID, server.ID) {
		member = ""
	}
	calls.Buckets, calls.Partial, err = c.tallies.LastHour(ctx, c.cfg.Bus, team.ID, server.Name, member, time.Now())
	return calls, err
}

// history returns a server's deployments, newest first.
func (c *Control) history(server string) (history []deployment.Deployment) {
	for _, e := range c.deployments.Under(server) {
		history = append(history, e.Value)
	}
	slices.SortFunc(history, func(a, b deployment.Deployment) int { return cmp.Compare(b.Number, a.Number) })
	return history
}

// histories returns one server's history, or with none every server's, by its id.
func (c *Control) histories(only string) map[string][]deployment.Deployment {
	if only != "" {
		return map[string][]deployment.Deployment{only: c.history(only)}
	}
	histories := map[string][]deployment.Deployment{}
	for _, e := range c.deployments.All() {
		if histories[e.Value.Server] == nil {
			histories[e.Value.Server] = c.history(e.Value.Server)
		}
	}
	return histories
}

// ended is when a final deployment became so.
func ended(d deployment.Deployment) time.Time { return d.Phases[len(d.Phases)-1].Start }
