package relay

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Send delivers a client's message to its member's instance. It passes emit whatever comes before
// the response, and returns the response, which is empty if the message is not a request.
func (c *Client) Send(ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], client mcp.Client, m mcp.Message, emit func(string) error) (response string, err error) {
	began, team := time.Now(), c.teams.get(server.Value.Team)
	refusal := c.admit(token, team, &server.Value, m, began)
	if err = refusal; err == nil {
		response, err = c.deliver(ctx, token, server, client, m, emit)
	}
	if !strings.EqualFold(m.Method, mcp.CallTool) { // a server may be as loose
		return response, err
	}
	record := audit.Record{Kind: audit.Call, TeamID: server.Value.Team, Server: server.Value.Name, Tool: m.Param("name").String()}
	if live := server.Value.Live; live != nil {
		record.Release = live.Release.Number
	}
	if team.AuditArguments {
		record.Arguments = m.Param("arguments").Raw
	}
	if refusal != nil {
		record.Outcome, record.Reason = audit.Refused, refusal.Error()
	} else {
		record.Outcome, record.Reason = outcome(ctx, response, err)
	}
	c.platform.Metrics.Calls.WithLabelValues(string(record.Outcome)).Observe(time.Since(began).Seconds())
	c.platform.Audit.Add(record.By(token, began))
	return response, err
}

// outcome gives only the code of an error in a response, whose text is the server's and may hold anything.
func outcome(ctx context.Context, response string, err error) (audit.Outcome, string) {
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
