package control

import (
	"context"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Follow passes emit a deployment's states and its whole log. The last event is its final state.
func (c *Control) Follow(ctx context.Context, caller Caller, name, id string, emit func(client.Event) error) error {
	_, server, err := c.server(ctx, caller, access.Deploy, name)
	if err != nil {
		return err
	}
	var turn sync.Mutex
	send := func(event client.Event) error {
		turn.Lock()
		defer turn.Unlock()
		return emit(event)
	}
	report := func(d deployment.Deployment) error { return send(client.Event{Deployment: new(showDeployment(d))}) }

	d, _, err := c.store.Deployments.Get(ctx, deploymentKey(server.ID, id))
	if ignore(err, store.ErrNotFound) != nil {
		return err
	}
	if d.ID != id {
		return client.Errorf(client.NotFound, "%s has no deployment %.70q; see slipway status %[1]s", name, id)
	}
	untilEnd := func(ctx context.Context) (err error) {
		d, err = c.awaitEnd(ctx, d, report)
		return err
	}
	sendLines := func(lines []bus.Line) error { return send(client.Event{Lines: lines}) }
	if err := c.cfg.Bus.FollowLog(ctx, bus.BuildLog(server.ID, id), time.Time{}, 0, untilEnd, sendLines); err != nil {
		return err
	}
	return report(d)
}

// awaitEnd returns a deployment once it is final, and reports each other state that it is seen in.
func (c *Control) awaitEnd(ctx context.Context, d deployment.Deployment, report func(deployment.Deployment) error) (deployment.Deployment, error) {
	if err := c.deployments.Sync(ctx); err != nil {
		return d, err
	}
	for !d.State.Final() {
		if err := report(d); err != nil {
			return d, err
		}
		var now *store.Entry[deployment.Deployment]
		err := c.deployments.Await(ctx, func() bool {
			now = c.deployments.Peek(d.Key())
			return now == nil || now.Value.State != d.State
		})
		if err != nil {
			return d, err
		}
		if now == nil {
			return d, client.Errorf(client.NotFound, "%s was removed during its deployment", d.Name)
		}
		d = now.Value
	}
	return d, nil
}

// Logs passes emit what a server printed, or a deployment's log. Following ends when the
// server is removed, or the deployment ends.
func (c *Control) Logs(ctx context.Context, caller Caller, name string, request client.LogsRequest, emit func([]bus.Line) error) error {
	action := access.ReadLogs
	if request.Build {
		action = access.Deploy
	}
	team, server, err := c.server(ctx, caller, action, name)
	if err != nil {
		return err
	}
	id, err := c.chooseDeployment(ctx, server, request)
	if err != nil {
		return err
	}
	log, err := c.chooseLog(ctx, caller, team, server, id, request)
	if err != nil {
		return err
	}
	switch {
	case request.Tail < 0 || request.Tail > client.MaxTail:
		return client.Errorf(client.Invalid, "tail is %d; give 1 to %d, or none for the whole log", request.Tail, client.MaxTail)
	case request.Follow:
	case request.Tail > 0:
		return c.cfg.Bus.TailLog(ctx, log, request.Since, request.Tail, emit)
	default:
		return c.cfg.Bus.ReadLog(ctx, log, request.Since, emit)
	}
	if err := c.sync(ctx); err != nil {
		return err
	}
	return c.cfg.Bus.FollowLog(ctx, log, request.Since, request.Tail, func(ctx context.Context) error {
		if !request.Build {
			return c.servers.Await(ctx, func() bool { return !c.exists(server.ID) })
		}
		return c.deployments.Await(ctx, func() bool {
			now := c.deployments.Peek(deploymentKey(server.ID, id))
			return now == nil || now.Value.State.Final()
		})
	}, emit)
}

func (c *Control) chooseDeployment(ctx context.Context, server deployment.Server, request client.LogsRequest) (id string, err error) {
	switch {
	case request.Deployment != 0 && !request.Build:
		return "", client.Errorf(client.Invalid, "only a build's log is chosen by a deployment's number; add --build")
	case request.Deployment == 0 || request.Deployment == server.Count:
		return server.Newest, nil
	}
	d, err := c.findDeployment(ctx, server, request.Deployment)
	return d.ID, err
}

func (c *Control) chooseLog(ctx context.Context, caller Caller, team store.Team, server deployment.Server, id string, request client.LogsRequest) (bus.Log, error) {
	switch {
	case request.Build && request.Member != "":
		return "", client.Errorf(client.Invalid, "a build belongs to no member; leave out --member or --build")
	case request.Build:
		return bus.BuildLog(server.ID, id), nil
	case !access.May(caller.Token, access.Administer, team.ID, server.ID):
		return c.ownLog(ctx, caller, server, request.Member)
	case request.Member == "":
		return bus.RunLog(server.ID, "*"), nil
	case request.Member == deployment.Everyone:
		return bus.RunLog(server.ID, deployment.Everyone), nil
	}
	member, err := c.findMember(ctx, team, request.Member)
	if server.Live != nil && server.Live.Settings.Shared {
		member.ID = deployment.Everyone
	}
	return bus.RunLog(server.ID, member.ID), err
}

// ownLog is the only log of a server that a member may read.
func (c *Control) ownLog(ctx context.Context, caller Caller, server deployment.Server, name string) (bus.Log, error) {
	self, err := c.members.Get(ctx, caller.Token.Member, 0)
	switch {
	case err != nil:
		return "", err
	case name != "" && name != self.Value.Name:
		return "", caller.may(access.Administer, server.Team, server.ID)
	case server.Live != nil && server.Live.Settings.Shared:
		return "", client.Errorf(client.Forbidden, "%s is shared, so its log tells of every member's calls; ask an admin for it", server.Name)
	}
	return bus.RunLog(server.ID, self.Key), nil
}
