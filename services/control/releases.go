package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const keepReleases = 10

// tenure is the first and the last deployment that made a release live.
type tenure struct{ first, last deployment.Deployment }

func (t tenure) number() int { return t.last.Release.Number }

// keptReleases returns those that were live last, the highest number first.
func keptReleases(server deployment.Server, history []deployment.Deployment) (kept []tenure) {
	for _, d := range history {
		if d.Release == nil || d.State != deployment.Live && !isLive(server, d.ID) {
			continue
		}
		if i := slices.IndexFunc(kept, func(t tenure) bool { return t.number() == d.Release.Number }); i >= 0 {
			kept[i].first = d
		} else if len(kept) < keepReleases {
			kept = append(kept, tenure{first: d, last: d})
		}
	}
	slices.SortFunc(kept, func(a, b tenure) int { return cmp.Compare(b.number(), a.number()) })
	return kept
}

// Releases returns the releases that a server can be rolled back to, and its live one, newest first.
func (c *Control) Releases(ctx context.Context, caller Caller, name string) ([]client.Release, error) {
	_, server, err := c.server(ctx, caller, access.View, name)
	if err == nil {
		err = c.deployments.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	releases := []client.Release{}
	for _, t := range keptReleases(server, c.history(server.ID)) {
		releases = append(releases, client.Release{
			Number: t.number(), Live: server.Live != nil && server.Live.Release.Number == t.number(),
			Created: ended(t.first), Trigger: t.first.Trigger, Source: t.first.Source, Changes: t.first.Changes,
			Commit: t.last.Release.Commit, Version: t.last.Release.Version, Tools: t.last.Handshake.Tools,
		})
	}
	return releases, nil
}

// Rollback sends a kept release to the gate with today's settings, and pauses auto-deploy.
func (c *Control) Rollback(ctx context.Context, caller Caller, name string, request client.RollbackRequest) (client.Server, error) {
	edit := func(_ context.Context, server *deployment.Server, newest deployment.Deployment) (*deployment.Deployment, error) {
		target, err := chooseRelease(*server, c.history(server.ID), request.Release)
		if err != nil {
			return nil, err
		}
		d := draft(*server, deployment.ByRollback)
		skipBuild(&d, *target.Release, target.Plan)
		// Settings that have failed once must not stand in the way of a rollback.
		d.Settings = server.Live.Settings
		if !newest.State.Final() {
			d.Settings = newest.Settings
		}
		d.Drift = d.Settings.Differences(target.Settings)
		server.Paused = true
		return &d, nil
	}
	revised, err := c.revise(ctx, caller, access.Withdraw, name, edit)
	return revised.Server, err
}

// chooseRelease returns the deployment in which a release was last live. Number 0 is the one before the live one.
func chooseRelease(server deployment.Server, history []deployment.Deployment, number int) (deployment.Deployment, error) {
	if server.Live == nil {
		return deployment.Deployment{}, invalid(server.Unavailable())
	}
	for _, t := range keptReleases(server, history) {
		if t.number() == number || number == 0 && t.number() < server.Live.Release.Number {
			return t.last, nil
		}
	}
	if number == 0 {
		return deployment.Deployment{}, client.Errorf(client.NotFound,
			"%s has no release before %d; see slipway releases %[1]s", server.Name, server.Live.Release.Number)
	}
	return deployment.Deployment{}, client.Errorf(client.NotFound,
		"%s has no release %d among the %d that are kept at most; see slipway releases %[1]s", server.Name, number, keepReleases)
}
