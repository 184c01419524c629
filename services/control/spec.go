package control

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// spec names a server's live commit as npx or uvx would. No stored command holds a commit, so it is worked out each time.
func (c *Control) spec(ctx context.Context, server deployment.Server) string {
	source := c.liveSource(server)
	var spec, skipped string
	switch live := server.Live; {
	case source.Kind != deployment.GitHub:
		skipped = "the source is not on GitHub, but of the kind " + string(source.Kind)
	case live == nil || live.Release.Commit.SHA == "":
		skipped = "no commit is live"
	case live.Release.Runtime.Name != "python":
		spec = fmt.Sprintf("github:%s/%s#%s", source.Owner, source.Repo, live.Release.Commit.SHA)
	default:
		spec = fmt.Sprintf("git+https://github.com/%s/%s.git@%s", source.Owner, source.Repo, live.Release.Commit.SHA)
		if dir := live.Release.Dir; dir != "" && dir != "." {
			spec += "#subdirectory=" + dir
		}
	}
	if skipped != "" {
		c.cfg.Log.InfoContext(ctx, "no spec", "operation", "github_args_reconstruction_skipped", "server", server.Name, "reason", skipped)
	} else {
		attrs := []any{"operation", "github_args_reconstructed", "server", server.Name}
		if c.cfg.Log.Enabled(ctx, slog.LevelDebug) { // as with deployments, only debug names the repository and the commit
			attrs = append(attrs, "spec", spec)
		}
		c.cfg.Log.InfoContext(ctx, "spec worked out", attrs...)
	}
	return spec
}

// liveSource is what the live release was built from: not the server's source, after a replacement that failed or was rolled back.
func (c *Control) liveSource(server deployment.Server) deployment.Source {
	history := c.history(server.ID)
	i := slices.IndexFunc(history, func(d deployment.Deployment) bool {
		return server.Live != nil && d.Number == server.Live.Release.Number
	})
	if i < 0 || history[i].Origin.ID != 0 && history[i].Origin.ID == server.Origin.ID { // the server has the repository's newest name
		return server.Source
	}
	return history[i].Source
}
