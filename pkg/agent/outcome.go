package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// These keep a result within what a model can read.
const (
	tailLines  = 60
	maxLines   = 500
	maxLine    = 1000
	maxDropped = 50
)

// outcome is how a deployment ended.
type outcome struct {
	Name       string   `json:"name"`
	State      string   `json:"state" jsonschema:"live, failed, cancelled or superseded"`
	Deployment int      `json:"deployment" jsonschema:"its number"`
	Release    int      `json:"release,omitempty"`
	URL        string   `json:"url,omitempty" jsonschema:"the server's MCP endpoint, once it is live"`
	Tools      []tool   `json:"tools,omitempty"`
	Error      *failure `json:"error,omitempty"`
	Log        []string `json:"log,omitempty" jsonschema:"the end of its log, unless it is live"`
	Dropped    []string `json:"dropped,omitempty" jsonschema:".env files and registry tokens that were taken out of the bundle; give values in env"`
	Note       string   `json:"note,omitempty"`
}

type failure struct {
	Phase string `json:"phase"`
	Cause string `json:"cause"`
	Next  string `json:"next,omitempty" jsonschema:"what to do about it"`
}

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	InputSchema map[string]any `json:"inputSchema,omitempty"`
}

// await reports each phase of a deployment as progress, and then how it ended.
func (t *tools) await(ctx context.Context, call *mcp.CallToolRequest, dropped []string, follow func(emit func(client.Event) error) error) (*mcp.CallToolResult, outcome, error) {
	var d client.Deployment
	var log []string
	phases, end := progress(ctx, call)
	defer end()
	err := follow(func(event client.Event) error {
		log = tail(log, event.Lines, tailLines)
		if event.Deployment == nil {
			return nil
		}
		for _, phase := range event.Deployment.Phases[min(len(d.Phases), len(event.Deployment.Phases)):] {
			phases <- string(phase.State)
		}
		d = *event.Deployment
		return nil
	})
	if err != nil {
		return nil, outcome{}, err
	}
	dropped = slices.Concat(dropped, d.Dropped)
	out := outcome{Name: d.Server, State: string(d.State), Deployment: d.Number, Error: showFailure(d.Error), Dropped: dropped[:min(len(dropped), maxDropped)]}
	if d.State != deployment.Live {
		out.Log = log
		return &mcp.CallToolResult{IsError: true}, out, nil
	}
	server, err := t.API.Status(ctx, d.Server)
	out.URL, out.Release = server.URL, d.Release
	if err == nil {
		out.Tools, err = t.toolsOf(ctx, d.Server)
	}
	if err != nil { // it is live all the same
		out.Note = fmt.Sprintf("its tools could not be listed: %v", err)
	}
	return nil, out, nil
}

func (t *tools) toolsOf(ctx context.Context, name string) ([]tool, error) {
	listed, err := t.API.Tools(ctx, name)
	all := make([]tool, len(listed.Tools))
	for i, text := range listed.Tools {
		if err := json.Unmarshal(text, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, err
}

func showFailure(f *deployment.Failure) *failure {
	if f == nil {
		return nil
	}
	return &failure{Phase: string(f.Phase), Cause: f.Cause, Next: f.Next}
}

// tail adds lines to a log, and keeps so many of its last.
func tail(log []string, lines []bus.Line, keep int) []string {
	for _, line := range lines {
		if len(line.Text) > maxLine {
			line.Text = strings.ToValidUTF8(line.Text[:maxLine], "") + "…"
		}
		log = append(log, line.Text)
	}
	return log[max(0, len(log)-keep):]
}
