package control

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	keepWorkspace   = 24 * time.Hour
	workspaceBudget = 2 << 30 // of all together, as stored
)

// Workspace passes read the packed workspace of a server's last failed build, or the source of a cancelled one.
func (c *Control) Workspace(ctx context.Context, caller Caller, name string, read func(io.Reader) error) error {
	_, server, err := c.server(ctx, caller, access.Administer, name)
	if err == nil {
		err = c.deployments.Sync(ctx)
	}
	if err != nil {
		return err
	}
	kept := c.keptWorkspaces()
	if i := slices.IndexFunc(kept, func(d deployment.Deployment) bool { return d.Server == server.ID }); i >= 0 {
		if err := c.store.Blobs.Get(ctx, kept[i].Workspace.Name, read); !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return client.Errorf(client.NotFound, "%s has no workspace, since one is kept only for 24 hours after a failed install or build; see slipway status %[1]s", name)
}

// keptWorkspaces returns the deployments that have a workspace, the last to fail first.
func (c *Control) keptWorkspaces() (kept []deployment.Deployment) {
	for _, e := range c.deployments.All() {
		if e.Value.Workspace.Name != "" {
			kept = append(kept, e.Value)
		}
	}
	slices.SortFunc(kept, func(a, b deployment.Deployment) int { return ended(b).Compare(ended(a)) })
	return kept
}

func (c *Control) expireWorkspaces(ctx context.Context, now time.Time) error {
	if c.backingUp(ctx) {
		return nil
	}
	var total int64
	for _, d := range c.keptWorkspaces() {
		total += d.Workspace.Size
		if total <= workspaceBudget && now.Sub(ended(d)) <= keepWorkspace {
			continue
		}
		if d.Workspace != d.Snapshot { // a cancelled deployment's is its source, which is collected once nothing needs it
			if err := c.store.Blobs.Delete(ctx, d.Workspace.Name); err != nil {
				return err
			}
		}
		_, err := c.store.Deployments.Update(ctx, d.Key(), func(d *deployment.Deployment) error {
			d.Workspace = deployment.Blob{}
			return nil
		})
		if ignore(err, store.ErrNotFound) != nil {
			return err
		}
	}
	return nil
}
