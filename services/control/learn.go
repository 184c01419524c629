package control

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// catchUp returns a server's newest deployment, and has the server learn from it. It comes before
// every opening, since a server learns from no other deployment.
func (c *Control) catchUp(ctx context.Context, server *deployment.Server) (deployment.Deployment, error) {
	if err := c.deployments.Sync(ctx); err != nil {
		return deployment.Deployment{}, err
	}
	newest, err := c.newest(ctx, *server)
	if err == nil {
		learn(server, newest)
	}
	return newest, err
}

// learn gives a server what its newest deployment has found out, live or not: what the source resolved
// to, and that a change of settings does not start. It reports whether any of that was news.
func learn(server *deployment.Server, newest deployment.Deployment) (news bool) {
	if newest.ID != server.Newest {
		return false
	}
	if undone(newest) && len(server.Settings.Differences(*newest.Undo)) > 0 {
		server.Settings = *newest.Undo
		news = true
	}
	if newest.Number <= server.Resolved.Number || newest.Commit.SHA == "" && newest.Snapshot.Name == "" {
		return news
	}
	server.Source = newest.Source
	if server.Origin.ID == newest.Origin.ID {
		rename(server, newest.Origin.FullName)
	}
	server.Origin = newest.Origin
	server.Resolved = deployment.Resolution{Number: newest.Number, Commit: newest.Commit}
	for _, phase := range newest.Phases {
		if phase.State == deployment.Fetching {
			server.Resolved.At = phase.Start
		}
	}
	if newest.Source.Kind == deployment.Upload {
		server.Resolved.Snapshot = newest.Snapshot
	}
	return true
}

// resolves reports whether a deployment has yet to find out which code it is of.
func resolves(d deployment.Deployment) bool { return d.Job == deployment.Fetch && d.Commit.SHA == "" }

func undone(d deployment.Deployment) bool { return d.Undo != nil && d.State == deployment.Failed }
