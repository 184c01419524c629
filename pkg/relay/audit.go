package relay

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// callsTool is as loose about the method's case as a server might be.
func callsTool(m mcp.Message) bool { return strings.EqualFold(m.Method, mcp.CallTool) }

// record notes how a tool call ended, in the audit and in the metrics.
func (c *Client) record(call *sending, outcome audit.Outcome, reason string) {
	record := audit.Record{
		Kind: audit.Call, Outcome: outcome, Reason: reason,
		TeamID: call.server.Team, Server: call.server.Name, Tool: call.message.Param("name").String(),
	}
	if live := call.server.Live; live != nil {
		record.Release = live.Release.Number
	}
	if call.team.AuditArguments {
		record.Arguments = call.message.Param("arguments").Raw
	}
	c.platform.Metrics.Calls.WithLabelValues(string(outcome)).Observe(time.Since(call.began).Seconds())
	c.platform.Audit.Add(record.By(call.token, call.began))
}

// outcomeOf gives only the code of an error in a response, whose text is the server's and may hold anything.
func outcomeOf(ctx context.Context, response string, err error) (audit.Outcome, string) {
	switch {
	case err != nil && ctx.Err() != nil, err == nil && response == "":
		return audit.Cancelled, ""
	case errors.Is(err, errNotAccepted):
		return audit.Refused, err.Error()
	case err != nil:
		return audit.Failed, err.Error()
	}
	m := mcp.Trusted(response)
	if m.IsToolError() {
		return audit.ToolError, ""
	}
	if !strings.HasPrefix(m.Error, "{") {
		return audit.OK, ""
	}
	code := gjson.Get(m.Error, "code").Int()
	if code == mcp.CodeTooMany {
		return audit.Refused, "a limit was met"
	}
	return audit.Failed, "error " + strconv.FormatInt(code, 10)
}
