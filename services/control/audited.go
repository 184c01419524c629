package control

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// audited records every request to a route that may change something, whatever the route does.
func (c *Control) audited(serve func(context.Context, *exchange) error) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		reads := x.r.Method == http.MethodGet || x.r.Method == http.MethodHead
		if reads || x.r.Pattern == "/" || x.r.Pattern == agent.Path { // the tools come back through the API
			return serve(ctx, x)
		}
		began := time.Now()
		// The names are read first, since the change may remove their records.
		record := c.subject(ctx, x)
		x.settle = func(reply any, err error) {
			x.settle = nil
			if describe(&record, x, reply, err) {
				c.cfg.Audit.Write(record.By(x.caller.Token, began))
			}
		}
		err := serve(ctx, x)
		if x.settle != nil {
			x.settle(nil, err)
		}
		return err
	}
}

// subject begins a record. An attempt on a team that the token may not see goes to the token's own.
func (c *Control) subject(ctx context.Context, x *exchange) audit.Record {
	record := audit.Record{Kind: audit.Change, TeamID: x.caller.Token.Team, Server: x.server()}
	action := strings.Replace(x.r.Pattern, routePrefix+"/", "", 1)
	record.Action = strings.TrimSpace(strings.Replace(action, "/api/v1/", "", 1))
	if team, err := c.findTeam(ctx, x.caller); err == nil {
		record.TeamID, record.Team = team.ID, team.Name
	}
	if member := c.members.Peek(x.caller.Token.Member); member != nil {
		record.Member = member.Value.Name
	}
	return record
}

// describe ends a record, and reports whether it is for control to write.
func describe(record *audit.Record, x *exchange, reply any, err error) bool {
	code := cmp.Or(client.CodeOf(err), client.Internal)
	switch {
	case err == nil:
		record.Outcome = audit.OK
	case code.Status() >= http.StatusInternalServerError:
		record.Outcome, record.Reason = audit.Failed, string(code)
	case code == client.Forbidden || code == client.Limited:
		record.Outcome, record.Reason = audit.Refused, err.Error()
	default: // the message may quote the request
		record.Outcome, record.Reason = audit.Refused, string(code)
	}
	if call, ok := x.request.(*client.CallRequest); ok {
		record.Kind, record.Action, record.Tool = audit.Call, "", call.Tool
		return record.Outcome == audit.Refused // the relay has the others
	}

	given := map[string]any{"name": x.r.PathValue("name")}
	for name, values := range x.r.URL.Query() {
		given[name] = values[0]
	}
	record.Details = audit.Describe(given)
	maps.Copy(record.Details, audit.Describe(x.request))
	if deploy, ok := x.request.(*client.DeployRequest); ok {
		record.Server = deploy.Name
	}
	if revoked, ok := reply.(client.Revoked); ok && err == nil && !revoked.Kept && revoked.MadeCount > 0 {
		record.Details["also_revoked"] = revoked.MadeCount
	}
	if text, failed := json.Marshal(reply); err == nil && failed == nil {
		if id := gjson.GetBytes(text, "id"); id.Exists() {
			record.Details["id"] = id.String()
		}
		if number := gjson.GetBytes(text, "deployment.number"); number.Exists() {
			record.Server = gjson.GetBytes(text, "name").Str
			record.Details["deployment"] = number.Int()
		}
	}
	return true
}

// note records a change to a server that no caller made.
func (c *Control) note(action string, server deployment.Server) {
	c.cfg.Audit.Add(audit.Record{
		Kind: audit.Change, Outcome: audit.OK, Action: action, TeamID: server.Team, Server: server.Name,
		Details: audit.Describe(map[string]any{"source": server.Source}),
	})
}

// noteUpload records a bundle that came by ticket, as the doing of the token that asked for the ticket.
func (c *Control) noteUpload(tokenID string, receipt client.Receipt, began time.Time) {
	record := audit.Record{Kind: audit.Change, Outcome: audit.OK, Action: "upload by ticket", Details: map[string]any{"id": receipt.UploadID}}
	token := store.Token{ID: tokenID}
	if e := c.tokenByID(tokenID); e != nil {
		token = e.Value
	}
	record.TeamID = cmp.Or(token.Team, c.member(token.Member).Team)
	c.cfg.Audit.Write(record.By(&token, began))
}

// noteSignIn records a change that is asked for with no token.
func (c *Control) noteSignIn(member store.Member, token client.Token) {
	c.cfg.Audit.Write(audit.Record{
		Kind: audit.Change, Outcome: audit.OK, Action: "sign-in", TeamID: member.Team, MemberID: member.ID, Token: token.Name, TokenID: token.ID,
		Details: map[string]any{"role": token.Role},
	})
}
