package control

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// reconcileOrphans removes the servers and members that were added while their team was being removed.
func (c *Control) reconcileOrphans(ctx context.Context) error {
	servers, members := c.servers.All(), c.members.All() // before the teams, or a new team would seem gone
	teams, err := c.store.Teams.List(ctx, ">")
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, e := range teams {
		exists[e.Key] = true
	}
	for _, e := range servers {
		if removed := e.Value.Removed; !exists[e.Value.Team] && (removed == nil || !removed.Purge) {
			err = errors.Join(err, ignore(c.removeOrphan(ctx, e), store.ErrConflict))
		}
	}
	for _, e := range members {
		if member := e.Value; !exists[member.Team] && member.Removed.IsZero() {
			member.Removed = time.Now() // reconcileMembers does the rest
			_, failed := c.store.Members.Swap(ctx, e.Key, member, e.Revision)
			err = errors.Join(err, ignore(failed, store.ErrConflict))
			if failed == nil {
				c.cfg.Audit.Add(audit.Record{Kind: audit.Change, Outcome: audit.OK, Action: "member removed", TeamID: member.Team, MemberID: e.Key})
			}
		}
	}
	return err
}

// removeOrphan gives ErrConflict if the server has changed, so that one replica records its removal.
func (c *Control) removeOrphan(ctx context.Context, e *store.Entry[deployment.Server]) error {
	server := e.Value
	entomb(&server, true)
	if _, err := c.store.Servers.Swap(ctx, e.Key, server, e.Revision); err != nil {
		return err
	}
	c.note("server removed", server)
	return c.free(ctx, server)
}
