package gateway

import (
	"cmp"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// recordRefusal notes a tool call that the relay, which records all others, never saw. At an endpoint
// that the token may not use nothing is read, so any request counts.
func (c *call) recordRefusal(began time.Time, err error) {
	if c.token == nil || c.relayed.Load() || c.tool == "" && c.endpoint != nil {
		return
	}
	record := audit.Record{Kind: audit.Call, Outcome: audit.Refused, TeamID: c.token.Team, Server: c.request.PathValue("server"), Tool: c.tool}
	if team := c.names.Peek(store.TeamKey(c.request.PathValue("team"))); team != nil {
		record.TeamID = cmp.Or(record.TeamID, team.Value)
	}
	if record.Reason = "the gateway did not pass it on"; err != nil {
		record.Reason = err.Error()
	}
	c.platform.Audit.Add(record.By(&c.token.Token, began))
}
