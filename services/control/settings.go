package control

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Configure changes a server's settings. Those that its processes see go through the gate, with no build.
func (c *Control) Configure(ctx context.Context, caller Caller, name string, request client.SettingsRequest) (client.Configured, error) {
	return c.revise(ctx, caller, access.Administer, name, func(ctx context.Context, server *deployment.Server, newest deployment.Deployment) (*deployment.Deployment, error) {
		before := server.Settings
		if err := c.set(ctx, server, request); err != nil {
			return nil, err
		}
		changed := len(server.Settings.Differences(before)) > 0
		if retry := request.Live && server.Live != nil && len(server.Settings.Differences(server.Live.Settings)) > 0; !changed && !retry {
			return nil, nil
		}
		return trial(*server, before, newest, request.Live), nil
	})
}

// set lays a request over a server, and seals its variables once all of it is found valid.
func (c *Control) set(ctx context.Context, server *deployment.Server, request client.SettingsRequest) (err error) {
	env := map[string]string{}
	maps.Copy(env, server.Settings.Env)
	request.Env = named(server.Source, request.Env)
	for _, name := range request.Unset {
		name = server.Source.Variable(name)
		if _, has := server.Settings.Env[name]; !has {
			return client.Errorf(client.NotFound, "%s has no variable %.24q; see slipway secret ls %[1]s", server.Name, name)
		}
		delete(env, name)
	}
	for name := range request.Env {
		env[name] = ""
	}
	if err := invalid(request.Validate(), deployment.ValidateEnv(env), server.Source.ValidateVariables(request.Env)); err != nil {
		return err
	}
	if server.Source.Kind == deployment.Remote && len(request.Args) > 0 {
		return client.Errorf(client.Invalid, "a remote server takes no arguments; leave them out")
	}
	if mode := request.AutoDeploy; mode != nil {
		if err := invalid(deployment.ValidateAutoDeploy(*mode, server.Source)); err != nil {
			return err
		}
		server.AutoDeploy = *mode
	}
	if request.Hidden != nil {
		server.Hidden = slices.Compact(slices.Sorted(slices.Values(request.Hidden)))
	}
	if request.Args != nil {
		server.Settings.Args = request.Args
	}
	if request.Shared != nil {
		server.Settings.Shared = *request.Shared
	}
	server.Settings.Env = env
	for name, value := range request.Env {
		if env[name], err = access.Seal(ctx, c.store, server.ID, value); err != nil {
			return err
		}
	}
	return nil
}

// named returns variables under the names that they are stored by.
func named(source deployment.Source, env map[string]string) map[string]string {
	stored := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		stored[source.Variable(name)] = env[name]
	}
	return stored
}

// trial drafts the deployment that tries a server's new settings on the latest code that may yet run.
// If there is none, the settings wait for the next deployment.
func trial(server deployment.Server, before deployment.Settings, newest deployment.Deployment, onLive bool) *deployment.Deployment {
	d, live := draft(server, deployment.BySettings), server.Live
	switch unfinished := !newest.State.Final(); {
	case unfinished && newest.Release == nil:
		// It takes over that deployment from its current job, with its trigger, which says what may be reused.
		d.Trigger, d.Job = newest.Trigger, newest.Job
		d.Origin, d.Commit, d.Snapshot, d.Plan = newest.Origin, newest.Commit, newest.Snapshot, newest.Plan
		d.Retries, d.LeftOut = newest.Retries, newest.LeftOut
	case newest.Release != nil && (unfinished || live == nil || !onLive):
		skipBuild(&d, *newest.Release, newest.Plan)
		d.Origin = newest.Origin
	case live != nil:
		skipBuild(&d, live.Release, nil)
	default:
		return nil
	}
	if live != nil && d.Release != nil && d.Release.Number == live.Release.Number {
		d.Origin, d.Undo = deployment.Origin{}, &before // a failure would be no fault of the commit's
	}
	return &d
}
