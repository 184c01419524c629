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
	edit := func(ctx context.Context, server *deployment.Server, newest deployment.Deployment) (*deployment.Deployment, error) {
		before := server.Settings
		if err := c.set(ctx, server, request); err != nil {
			return nil, err
		}
		changed := len(server.Settings.Differences(before)) > 0
		retry := request.Live && server.Live != nil && len(server.Settings.Differences(server.Live.Settings)) > 0
		if !changed && !retry {
			return nil, nil
		}
		return trial(*server, before, newest, request.Live), nil
	}
	return c.revise(ctx, caller, access.Administer, name, edit)
}

// set lays a request over a server, and seals its variables once all of it is found valid.
func (c *Control) set(ctx context.Context, server *deployment.Server, request client.SettingsRequest) error {
	if err := request.Validate(); err != nil {
		return invalid(err)
	}
	secrets, err := suit(server.Source, request.Secrets())
	if err != nil {
		return err
	}
	env, err := overlay(server.Settings.Env, secrets, server.Name)
	if err != nil {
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
		server.Hidden = distinct(request.Hidden)
	}
	if request.Args != nil {
		server.Settings.Args = request.Args
	}
	if request.Shared != nil {
		server.Settings.Shared = *request.Shared
	}
	if request.MemberKeys != nil {
		server.Settings.MemberKeys = namedKeys(server.Source, request.MemberKeys)
	}
	if request.TeamKeys != nil {
		if err := c.nameTeamSecrets(ctx, server, request.TeamKeys); err != nil {
			return err
		}
	}
	server.Settings.Env = env
	if err := checkLayers(*server); err != nil {
		return err
	}
	return c.seal(ctx, server.ID, env, secrets)
}

// checkLayers checks what concerns a server's variables from all three layers together.
func checkLayers(server deployment.Server) error {
	settings := server.Settings
	if settings.Shared && len(settings.MemberKeys) > 0 {
		return client.Errorf(client.Invalid,
			"a shared server has one process for everyone, so it cannot have member keys; run slipway config rm %s shared, or member-keys", server.Name)
	}
	all := deployment.Blank(slices.AppendSeq(slices.Clone(settings.MemberKeys), maps.Keys(settings.Variables())))
	return invalid(deployment.ValidateEnv(all), server.Source.ValidateVariables(all))
}

// trial drafts the deployment that tries a server's new settings on the latest code that may yet run.
// If there is none, the settings wait for the next deployment.
func trial(server deployment.Server, before deployment.Settings, newest deployment.Deployment, onLive bool) *deployment.Deployment {
	d, live := draft(server, deployment.BySettings), server.Live
	unfinished := !newest.State.Final()
	switch {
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
