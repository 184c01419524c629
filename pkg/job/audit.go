package job

import (
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Record notes in the audit what became of a deployment, with no caller's doing.
func (p Platform) Record(action string, d deployment.Deployment) {
	record := audit.Record{Kind: audit.Change, Action: action, Outcome: audit.OK, TeamID: d.Team, Server: d.Name}
	record.Details = audit.Describe(map[string]any{"source": d.Source, "deployment": d.Number})
	record.Details["trigger"] = d.Trigger
	if d.Commit.SHA != "" {
		record.Details["commit"] = d.Commit.SHA
	}
	if d.Release != nil {
		record.Release = d.Release.Number
	}
	switch d.State {
	case deployment.Failed:
		record.Outcome = audit.Failed
		if d.Undo != nil {
			record.Reason = "its settings were undone"
		}
	case deployment.Superseded, deployment.Cancelled:
		record.Outcome = audit.Cancelled
	default:
	}
	p.Audit.Add(record)
}
