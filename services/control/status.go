package control

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// List returns the team's servers by name.
func (c *Control) List(ctx context.Context, caller Caller, request client.PageRequest) (client.Page[client.Server], error) {
	team, err := c.team(ctx, caller, access.Watch)
	if err == nil {
		err = c.sync(ctx)
	}
	if err != nil {
		return client.Page[client.Server]{}, err
	}
	type entry = *store.Entry[deployment.Server]
	servers := slices.DeleteFunc(c.servers.All(), func(e entry) bool {
		return e.Value.Team != team.ID || e.Value.Removed != nil || !access.May(caller.Token, access.Watch, team.ID, e.Key)
	})
	standing := c.standingOf(ctx)
	var failed error
	page, err := pageOf(servers, request, func(e entry) string { return e.Value.Name }, func(e entry) client.Server {
		newest, err := c.newest(ctx, e.Value)
		if err == nil {
			return c.showServer(caller, team, e.Value, newest, standing(c.instancesOf(e.Key)))
		} else if client.CodeOf(err) != client.NotFound {
			failed = err
		}
		return client.Server{}
	})
	page.Items = slices.DeleteFunc(page.Items, func(s client.Server) bool { return s.Name == "" })
	return page, cmp.Or(err, failed)
}

// Status returns one server, with its newest deployment's plan.
func (c *Control) Status(ctx context.Context, caller Caller, name string) (client.Server, error) {
	team, server, err := c.server(ctx, caller, access.Watch, name)
	if err != nil {
		return client.Server{}, err
	}
	if err := c.sync(ctx); err != nil {
		return client.Server{}, err
	}
	newest, err := c.newest(ctx, server)
	if err != nil {
		return client.Server{}, err
	}
	if newest.State == deployment.Live && !isLive(server, newest.ID) { // it flipped between the two reads
		if _, server, err = c.server(ctx, caller, access.Watch, name); err != nil {
			return client.Server{}, err
		}
	}
	shown := c.showServer(caller, team, server, newest, c.standingOf(ctx)(c.instancesOf(server.ID)))
	shown.Deployment.Plan, shown.Spec = newest.Plan, c.spec(ctx, server)
	return shown, nil
}

func (c *Control) newest(ctx context.Context, server deployment.Server) (deployment.Deployment, error) {
	e, err := c.deployments.Get(ctx, deploymentKey(server.ID, server.Newest), 0)
	if err == nil {
		return e.Value, nil
	}
	if errors.Is(err, store.ErrNotFound) { // it was removed just now
		err = noServer(server.Name)
	}
	return deployment.Deployment{}, err
}

func (c *Control) instancesOf(server string) (instances []deployment.Instance) {
	for _, e := range c.instances.Under(server) {
		instances = append(instances, e.Value)
	}
	return instances
}

func (c *Control) showServer(caller Caller, team store.Team, server deployment.Server, newest deployment.Deployment, instances []deployment.Instance) client.Server {
	learn(&server, newest)
	instances = visible(caller, server, instances)
	shown := client.Server{
		Name: server.Name, URL: c.url(team, server.Name), State: state(server, newest, instances), Source: server.Source, Unmet: server.Unmet,
		Env:  append([]string{}, slices.Sorted(maps.Keys(server.Settings.Env))...),
		Args: server.Settings.Args, Shared: server.Settings.Shared, Stopped: server.Stopped,
		Hidden: server.Hidden, AutoDeploy: c.showAutoDeploy(server),
		Deployment: showDeployment(newest), Instances: []client.Instance{},
	}
	shown.TeamKeys, shown.MemberKeys = slices.Sorted(maps.Keys(server.Settings.Team)), server.Settings.MemberKeys
	shown.Files = slices.DeleteFunc(slices.Clone(shown.Env), func(name string) bool { return !deployment.IsFile(server.Settings.Env[name]) })
	if access.May(caller.Token, access.View, team.ID, server.ID) {
		shown.Egress = egressOf(server)
	}
	if live := server.Live; live != nil {
		shown.Commit, shown.Release, shown.Tools = live.Release.Commit.SHA, live.Release.Number, live.Handshake.Tools
		shown.Runtime, shown.Command, shown.Version = live.Release.Runtime, live.Release.Command, live.Release.Version
		shown.Pending = server.Settings.Differences(live.Settings)
	}
	for _, i := range instances {
		if member := c.members.Peek(i.Member); member != nil {
			i.Member = member.Value.Name
		}
		if i.State == deployment.Stranded {
			i.Reason = i.WaysOut(server.Name)
		}
		shown.Instances = append(shown.Instances, client.Instance{Member: i.Member, Node: i.Node, State: i.State, Since: i.Since, Release: i.Release, Reason: i.Reason})
	}
	slices.SortFunc(shown.Instances, func(a, b client.Instance) int { return strings.Compare(a.Member, b.Member) })
	return shown
}

// visible leaves all but admins only their own instance, and a shared one without what it printed.
func visible(caller Caller, server deployment.Server, instances []deployment.Instance) (own []deployment.Instance) {
	if access.May(caller.Token, access.Administer, server.Team, server.ID) {
		return instances
	}
	for _, i := range instances {
		if i.Member == deployment.Everyone || !access.May(caller.Token, access.ReadLogs, server.Team, server.ID) {
			i.Reason = ""
		}
		if i.Member == deployment.Everyone || i.Member == caller.Token.Member {
			own = append(own, i)
		}
	}
	return own
}

func (c *Control) showAutoDeploy(server deployment.Server) client.AutoDeploy {
	shown := client.AutoDeploy{Mode: server.Follows(), Chosen: server.AutoDeploy, Ref: server.Origin.Ref}
	shown.Paused = server.Paused && server.Source.Kind == deployment.GitHub
	if head := c.heads.Peek(server.ID); head != nil && follows(server, head.Value) {
		shown.Held = head.Value.Held
	}
	return shown
}

func state(server deployment.Server, newest deployment.Deployment, instances []deployment.Instance) string {
	switch {
	case server.Stopped:
		return string(deployment.Stopped)
	case server.Live == nil:
		return string(newest.State)
	case slices.ContainsFunc(instances, func(i deployment.Instance) bool { return i.State == deployment.Stranded }):
		return string(deployment.Stranded)
	case slices.ContainsFunc(instances, func(i deployment.Instance) bool { return i.State == deployment.Crashed }):
		return string(deployment.Crashed)
	}
	return string(deployment.Live)
}

func showDeployment(d deployment.Deployment) client.Deployment {
	shown := client.Deployment{
		ID: d.ID, Server: d.Name, Number: d.Number, Trigger: d.Trigger,
		State: d.State, Phases: d.Phases, Error: d.Error, Commit: d.Commit,
		Changes: d.Changes, Drift: d.Drift, Undone: undone(d), Dropped: d.Dropped,
	}
	if d.Release != nil {
		shown.Release = d.Release.Number
	}
	if d.Workspace.Name != "" {
		shown.Workspace = "slipway workspace " + d.Name
	}
	return shown
}
