//go:build linux

package e2e

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

//go:embed testdata/clients/server.js
var featuresJS string

// era is one of the protocol's two, with the official SDKs that speak it.
type era struct{ name, version, npm, pip string }

func eras() []era {
	return []era{
		{"legacy", "2025-11-25", "@modelcontextprotocol/sdk@1.32.3", "mcp==1.30.0"},
		{"modern", "2026-07-28", "@modelcontextprotocol/client@2.6.0", "mcp==2.4.1"},
	}
}

// deployFeatures returns the name of a new server that speaks only one era.
func (p platform) deployFeatures(t *testing.T, e era) string {
	t.Helper()
	return p.deploy(t, folder(t, fixture(files{"index.js": featuresJS})), "--", e.name).Name
}

// entry is a server in a client's configuration: a URL, or a command.
type entry struct {
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// Cursor takes a URL, and Claude Desktop launches the bridge.
const (
	overHTTP  = "cursor"
	overStdio = "claude-desktop"
)

// entry takes a server's name and flags for connect, or nothing for the team.
func (p platform) entry(t *testing.T, client string, args ...string) entry {
	t.Helper()
	configuration := p.run(t, append([]string{"connect", "--client", client}, args...)...)
	return decode[struct{ MCPServers map[string]entry }](t, configuration).MCPServers[append(args, "default")[0]]
}

func (e entry) variable(t *testing.T) string {
	text, err := json.Marshal(e)
	check(t, err)
	return "ENTRY=" + string(text)
}

func (e entry) command() *exec.Cmd {
	cmd := exec.Command(e.Command, e.Args...)
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (e entry) connect(t *testing.T, in era, client *mcp.Client) session {
	t.Helper()
	var transport mcp.Transport = &mcp.CommandTransport{Command: e.command()}
	if e.URL != "" {
		transport = &mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: &http.Client{Transport: endpoint{Headers: e.Headers}, Timeout: patience}}
	}
	s, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: in.version})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	_, err = s.ListTools(t.Context(), nil) // from which the SDK learns what belongs in headers
	check(t, err)
	return session{s, t}
}

const everyFeature = `tool:  wörld
resource: text of note://a
prompt: about boats
completion: boats
progress: halfway
log: careful
cancellation: cancelled
subscription: note://a
sample: ping pong
elicit: colour blue
roots: file:///project
`

func TestOfficialClientsUseEveryFeatureAcrossEras(t *testing.T) {
	t.Parallel()
	servers := map[era]string{}
	for _, e := range eras() {
		servers[e] = shared.deployFeatures(t, e)
	}
	for _, sdk := range []struct {
		name, over string
		tour       func(*testing.T, era, entry) string
	}{
		{"typescript", overHTTP, tourInTypeScript},
		{"python", overHTTP, tourInPython},
		{"go", overHTTP, tourInGo},
		{"typescript-bridged", overStdio, tourInTypeScript},
		{"go-bridged", overStdio, tourInGo},
	} {
		for _, client := range eras() {
			for _, server := range eras() {
				t.Run(sdk.name+"/"+client.name+"-to-"+server.name, func(t *testing.T) {
					t.Parallel()
					member := unique() // whose instance is a fresh one
					shared.run(t, "member", "add", member)
					seen := sdk.tour(t, client, shared.entry(t, sdk.over, servers[server], "--member", member))
					equal(t, seen, "version: "+client.version+"\n"+everyFeature)
				})
			}
		}
	}
}

func tourInTypeScript(t *testing.T, in era, e entry) string {
	return output(t, []string{e.variable(t), "NODE_PATH=" + npmPackage(t, in.npm)}, "node", "testdata/clients/client.js", in.name)
}

func tourInPython(t *testing.T, in era, e entry) string {
	return output(t, []string{e.variable(t), "PYTHONUTF8=1", "PYTHONPATH=" + pipPackage(t, in.pip)}, "python3", "testdata/clients/client.py", in.name)
}

// inbox is what a Go client has been told.
type inbox struct{ progress, logs, updates chan string }

//nolint:staticcheck // sampling, roots and logging are deprecated, but clients use them
func featureClient() (*mcp.Client, inbox) {
	in := inbox{make(chan string, 1000), make(chan string, 1000), make(chan string, 1000)}
	client := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Model: "m", Role: "assistant", Content: &mcp.TextContent{Text: textOf(r.Params.Messages[0].Content) + " pong"}}, nil
		},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": r.Params.Message + " blue"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { in.progress <- r.Params.Message },
		LoggingMessageHandler:       func(_ context.Context, r *mcp.LoggingMessageRequest) { in.logs <- fmt.Sprint(r.Params.Data) },
		ResourceUpdatedHandler:      func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { in.updates <- r.Params.URI },
	})
	client.AddRoots(&mcp.Root{URI: "file:///project"})
	return client, in
}

func textOf(content mcp.Content) string { return content.(*mcp.TextContent).Text }

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived")
	}
	return value
}

// begin makes a call that asks for progress, and returns where its error will be.
func (s session) begin(ctx context.Context, tool string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := s.CallTool(ctx, &mcp.CallToolParams{Name: tool, Meta: mcp.Meta{"progressToken": tool}})
		ended <- err
	}()
	return ended
}

// hears touches the resource until its update arrives, since the SDK does not say when a stream is open.
func (s session) hears(in inbox) string {
	s.t.Helper()
	for len(in.updates) > 0 {
		<-in.updates
	}
	eventually(s.t, "an update arrives", func() bool { return s.call("touch") == "touched" && len(in.updates) > 0 })
	return <-in.updates
}

//nolint:staticcheck // as above
func tourInGo(t *testing.T, in era, e entry) string {
	var seen strings.Builder
	see := func(feature, value string) { fmt.Fprintf(&seen, "%s: %s\n", feature, value) }
	client, told := featureClient()
	s, ctx := e.connect(t, in, client), t.Context()
	see("version", s.InitializeResult().ProtocolVersion)
	see("tool", s.call("echo", "text", " wörld"))
	resource, err := s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "note://a"})
	check(t, err)
	see("resource", resource.Contents[0].Text)
	prompt, err := s.GetPrompt(ctx, &mcp.GetPromptParams{Name: "ask", Arguments: map[string]string{"topic": "boats"}})
	check(t, err)
	see("prompt", textOf(prompt.Messages[0].Content))
	completed, err := s.Complete(ctx, &mcp.CompleteParams{
		Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "ask"}, Argument: mcp.CompleteParamsArgument{Name: "topic", Value: "bo"},
	})
	check(t, err)
	see("completion", completed.Completion.Values[0])

	working := s.begin(ctx, "progress")
	see("progress", next(t, told.progress))
	s.call("release")
	check(t, next(t, working))

	logging := &mcp.CallToolParams{Name: "log", Meta: mcp.Meta{"io.modelcontextprotocol/logLevel": "info"}}
	if in.name == "legacy" {
		logging.Meta = nil
		check(t, s.SetLoggingLevel(ctx, &mcp.SetLoggingLevelParams{Level: "info"}))
	}
	_, err = s.CallTool(ctx, logging)
	check(t, err)
	see("log", next(t, told.logs))

	hanging, cancel := context.WithCancel(ctx)
	defer cancel()
	s.begin(hanging, "hang")
	next(t, told.progress)
	cancel()
	see("cancellation", s.call("cancellation"))

	check(t, s.Subscribe(ctx, &mcp.SubscribeParams{URI: "note://a"}))
	see("subscription", s.hears(told))
	for _, tool := range []string{"sample", "elicit", "roots"} {
		see(tool, s.call(tool))
	}
	return seen.String()
}
