package control

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// maxPages stops a server whose list never ends.
const maxPages = 100

// Tools lists a server's tools.
func (c *Control) Tools(ctx context.Context, caller Caller, name string) (client.Tools, error) {
	all, params := client.Tools{Tools: []json.RawMessage{}}, "{}"
	for range maxPages {
		result, err := c.request(ctx, caller, name, mcp.ListTools, params)
		if err != nil {
			return all, err
		}
		var page struct {
			client.Tools
			NextCursor string `json:"nextCursor"`
		}
		if json.Unmarshal(result, &page) != nil {
			return all, client.Errorf(client.ServerError, "%s answered with no list of tools; see slipway logs %[1]s", name)
		}
		all.Tools = append(all.Tools, page.Tools.Tools...)
		if page.NextCursor == "" {
			return all, nil
		}
		params = `{"cursor":` + mcp.JSON(page.NextCursor) + `}`
	}
	return all, client.Errorf(client.ServerError, "the list of tools of %s has more than %d pages; check its nextCursor", name, maxPages)
}

// Call calls a tool as the caller's member, and returns MCP's result as it is.
func (c *Control) Call(ctx context.Context, caller Caller, name string, request client.CallRequest) (json.RawMessage, error) {
	arguments := cmp.Or(strings.TrimSpace(string(request.Arguments)), "{}")
	if request.Tool == "" || !strings.HasPrefix(arguments, "{") || !json.Valid(mcp.Bytes(arguments)) {
		return nil, client.Errorf(client.Invalid, "a call needs a tool's name, and arguments that are a JSON object; see slipway tools")
	}
	return c.request(ctx, caller, name, mcp.CallTool, `{"name":`+mcp.JSON(request.Tool)+`,"arguments":`+arguments+`}`)
}

func (c *Control) request(ctx context.Context, caller Caller, name, method, params string) (json.RawMessage, error) {
	_, server, err := c.serverEntry(ctx, caller, access.Call, name)
	if err != nil {
		return nil, err
	}
	result, err := c.relay.Request(ctx, caller.Token, &server, method, mcp.Bytes(params))
	if err != nil && ctx.Err() == nil {
		return nil, client.Errorf(client.ServerError, "%v", err)
	}
	return result, err
}
