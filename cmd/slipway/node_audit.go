package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// unflushedFile is in the data folder for as long as audit records may be in memory only.
const unflushedFile = "audit.open"

// openAudit gives the node its one recorder. If the last was never closed, it tells every team.
func (n *node) openAudit(ctx context.Context, b *bus.Bus, records *store.Store) (err error) {
	if n.audit != nil {
		return nil
	}
	if keep := n.retention; keep.Age < time.Minute || min(keep.Calls, keep.Changes) < 1<<20 {
		return errors.New("the audit could keep next to nothing; give --audit-age at least 1m, and --audit-calls-size and --audit-changes-size at least 1MiB")
	}
	if n.audit, err = audit.Open(ctx, b, records, n.retention, n.log); err != nil {
		return err
	}
	marker, err := os.OpenFile(filepath.Join(n.data, unflushedFile), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return n.recordLoss(ctx, records)
	}
	if err != nil {
		return err
	}
	return errors.Join(marker.Sync(), marker.Close())
}

func (n *node) recordLoss(ctx context.Context, records *store.Store) error {
	teams, err := records.Teams.List(ctx, ">")
	for _, team := range teams {
		n.audit.Add(audit.Record{Kind: audit.Loss, Outcome: audit.Failed, TeamID: team.Key,
			Reason: "slipway did not stop cleanly before this start: records of its last moments, and of what was under way, may be missing"})
	}
	return err
}

func (n *node) closeAudit() {
	if n.audit == nil {
		return
	}
	err := n.audit.Close()
	if err == nil {
		err = os.Remove(filepath.Join(n.data, unflushedFile))
	}
	if err != nil {
		n.log.Warn("the next start will record a loss in the audit", "error", err)
	}
}
