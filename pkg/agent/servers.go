package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
)

type named struct {
	Name string `json:"name" jsonschema:"the server's name"`
}

type summary struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	State   string `json:"state" jsonschema:"live, stopped or crashed; while nothing is live, the deployment's state"`
	Source  string `json:"source"`
	Release int    `json:"release,omitempty" jsonschema:"the live one"`
}

type listOutput struct {
	Servers []summary `json:"servers"`
}

type statusOutput struct {
	summary
	Commit     string     `json:"commit,omitempty"`
	Env        []string   `json:"env" jsonschema:"the names of its variables"`
	Deployment newest     `json:"deployment" jsonschema:"the newest, which need not be what is live"`
	Instances  []instance `json:"instances,omitempty"`
}

type newest struct {
	Number int      `json:"number"`
	State  string   `json:"state"`
	Error  *failure `json:"error,omitempty"`
}

type instance struct {
	Member string `json:"member"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty" jsonschema:"why its last process died"`
}

type toolsOutput struct {
	Tools []tool `json:"tools"`
}

type logsInput struct {
	named
	Build      bool `json:"build,omitempty" jsonschema:"read a deployment's log, not what the running server printed"`
	Deployment int  `json:"deployment,omitempty" jsonschema:"the number of the deployment whose log to read; by default the newest"`
	Lines      int  `json:"lines,omitempty" jsonschema:"how many of the last lines: by default 60, and at most 500"`
}

type logsOutput struct {
	Lines []string `json:"lines"`
}

type callInput struct {
	named
	Tool      string         `json:"tool"`
	Arguments map[string]any `json:"arguments,omitempty"`
}

// callOutput is spelt as MCP spells a tool's result.
type callOutput struct {
	Content    []map[string]any `json:"content"`
	Structured any              `json:"structuredContent,omitempty" jsonschema:"as the tool gave it"`
	IsError    bool             `json:"isError,omitempty"`
}

type rollbackInput struct {
	named
	Release int `json:"release,omitempty" jsonschema:"by default the one before the live one"`
}

type removeOutput struct {
	Removed string `json:"removed"`
}

func (t *tools) addServers(s *mcp.Server) {
	mcp.AddTool(s, &mcp.Tool{
		Name: "list_servers", Annotations: reads(),
		Description: "List the team's servers.",
	}, t.list)
	mcp.AddTool(s, &mcp.Tool{
		Name: "server_status", Annotations: reads(),
		Description: "Show what is live, how the newest deployment went, and the instances.",
	}, t.status)
	mcp.AddTool(s, &mcp.Tool{
		Name: "server_tools", Annotations: reads(),
		Description: "List a deployed server's tools, with their inputs.",
	}, t.tools)
	mcp.AddTool(s, &mcp.Tool{
		Name: "server_logs", Annotations: reads(),
		Description: "Read the end of what a server printed, or of a deployment's log.",
	}, t.logs)
	mcp.AddTool(s, &mcp.Tool{
		Name: "call_tool", Annotations: replaces(true),
		Description: "Call a tool of a deployed server. It does whatever that tool does.",
	}, t.call)
	mcp.AddTool(s, &mcp.Tool{
		Name: "rollback_server", Annotations: replaces(true),
		Description: "Make an earlier release live, and pause deploys on push. Cancelling ends only the waiting.",
	}, t.rollback)
	mcp.AddTool(s, &mcp.Tool{
		Name: "remove_server", Annotations: replaces(false),
		Description: "End a server and delete its releases. An admin can restore its data for seven days.",
	}, t.remove)
}

func summarize(s client.Server) summary {
	return summary{Name: s.Name, URL: s.URL, State: s.State, Source: s.Source.String(), Release: s.Release}
}

func (t *tools) list(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, listOutput, error) {
	servers, err := t.API.List(ctx)
	out := listOutput{Servers: []summary{}}
	for _, server := range servers {
		out.Servers = append(out.Servers, summarize(server))
	}
	return nil, out, err
}

func (t *tools) status(ctx context.Context, _ *mcp.CallToolRequest, in named) (*mcp.CallToolResult, statusOutput, error) {
	server, err := t.API.Status(ctx, in.Name)
	d := server.Deployment
	out := statusOutput{summary: summarize(server), Commit: server.Commit, Env: server.Env, Deployment: newest{d.Number, string(d.State), showFailure(d.Error)}}
	for _, i := range server.Instances {
		out.Instances = append(out.Instances, instance{i.Member, string(i.State), i.Reason})
	}
	return nil, out, err
}

func (t *tools) tools(ctx context.Context, _ *mcp.CallToolRequest, in named) (*mcp.CallToolResult, toolsOutput, error) {
	all, err := t.toolsOf(ctx, in.Name)
	return nil, toolsOutput{all}, err
}

func (t *tools) logs(ctx context.Context, _ *mcp.CallToolRequest, in logsInput) (*mcp.CallToolResult, logsOutput, error) {
	out := logsOutput{Lines: []string{}}
	if in.Lines < 0 || in.Lines > maxLines {
		return nil, out, fmt.Errorf("lines is %d; give from 1 to %d", in.Lines, maxLines)
	}
	request := client.LogsRequest{Build: in.Build || in.Deployment != 0, Deployment: in.Deployment, Tail: cmp.Or(in.Lines, tailLines)}
	err := t.API.Logs(ctx, in.Name, request, func(lines []bus.Line) error {
		out.Lines = tail(out.Lines, lines, request.Tail)
		return nil
	})
	return nil, out, err
}

func (t *tools) call(ctx context.Context, call *mcp.CallToolRequest, in callInput) (_ *mcp.CallToolResult, out callOutput, _ error) {
	// The arguments go as they came, since decoding rounds large numbers.
	arguments := gjson.GetBytes(call.Params.Arguments, "arguments").Raw
	result, err := t.API.Call(ctx, in.Name, client.CallRequest{Tool: in.Tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return nil, out, err
	}
	if err := json.Unmarshal(result, &out); err != nil {
		return nil, out, fmt.Errorf("%s did not answer with a tool's result: %w; see server_logs", in.Name, err)
	}
	return &mcp.CallToolResult{IsError: out.IsError}, out, nil
}

func (t *tools) rollback(ctx context.Context, call *mcp.CallToolRequest, in rollbackInput) (*mcp.CallToolResult, outcome, error) {
	server, err := t.API.Rollback(ctx, in.Name, client.RollbackRequest{Release: in.Release})
	if err != nil {
		return nil, outcome{}, err
	}
	return t.await(ctx, call, nil, func(emit func(client.Event) error) error {
		_, err := t.API.Follow(ctx, in.Name, server.Deployment.ID, emit)
		return err
	})
}

func (t *tools) remove(ctx context.Context, _ *mcp.CallToolRequest, in named) (*mcp.CallToolResult, removeOutput, error) {
	return nil, removeOutput{in.Name}, t.API.Remove(ctx, in.Name, false)
}
