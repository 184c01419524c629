package gateway

import (
	"cmp"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// recordRefusal notes a tool call that the relay, which records all others, never saw. At an endpoint
// that the token may not use nothing is read, so any request counts.
func (c *call) recordRefusal(began time.Time, err error) {
	tool := c.tool
	c.tool = "" // a batch goes on to its next message
	if c.token == nil || c.relayed.Load() {
		return
	}
	if tool == "" && c.endpoint != nil {
		return
	}
	record := audit.Record{
		Kind: audit.Call, Outcome: audit.Refused,
		TeamID: c.token.Team, Server: c.request.PathValue("server"), Tool: tool,
	}
	if team := c.names.Peek(store.TeamKey(c.request.PathValue("team"))); team != nil {
		record.TeamID = cmp.Or(record.TeamID, team.Value)
	}
	record.Reason = "no such tool, or a faulty request" // the error may quote an argument
	if refused, ok := errors.AsType[*refusal](err); ok {
		record.Reason = refused.Error()
	}
	c.platform.Audit.Add(record.By(&c.token.Token, began))
}

// expect notes the tool that a message calls, if it calls one.
func (c *call) expect(m mcp.Message) {
	if m.Method == mcp.CallTool {
		c.tool = m.Param("name").String()
		c.relayed.Store(false)
	}
}
