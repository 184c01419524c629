package gateway

import (
	"context"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

type bearer struct {
	secret string
	next   http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.secret)
	return b.next.RoundTrip(r)
}

func TestTheOfficialClientWorksInBothErasAtBothEndpoints(t *testing.T) {
	for _, version := range mcp.Versions()[:4] {
		for path, prefix := range map[string]string{helloPath: "", teamPath: "hello__"} {
			t.Run(version+path, func(t *testing.T) {
				w := newWorld(t)
				w.deploy("hello", sqlTool)
				w.serve("hello", echo)
				changed := make(chan struct{}, 8)
				client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
					ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
				})
				transport := &sdk.StreamableClientTransport{Endpoint: w.http.URL + path, HTTPClient: &http.Client{Transport: bearer{w.secret, w.http.Client().Transport}}}
				session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
				w.must(err)
				equal(w, session.InitializeResult().ProtocolVersion, version)
				equal(w, session.InitializeResult().ServerInfo.Name, map[string]string{helloPath: "greeter", teamPath: "slipway"}[path])

				tools, err := session.ListTools(t.Context(), nil)
				w.must(err)
				equal(w, len(tools.Tools), 1)
				equal(w, tools.Tools[0].Name, prefix+"sql")
				prompts, err := session.ListPrompts(t.Context(), nil)
				w.must(err)
				equal(w, prompts.Prompts[0].Name, prefix+"poem")
				call := &sdk.CallToolParams{Name: prefix + "sql", Arguments: map[string]any{"region": " 世界", "a.b": map[string]any{"rows": 42}}}
				result, err := session.CallTool(t.Context(), call)
				w.must(err)
				equal(w, result.Content[0].(*sdk.TextContent).Text, "sql")

				w.edit("hello", share) // which moves the stream to another instance
				next(w, changed)

				call.Arguments = nil
				w.edit("hello", func(s *deployment.Server) { s.Live.Settings.Shared, s.Stopped = false, true })
				if _, err = session.CallTool(t.Context(), call); err == nil || !strings.Contains(err.Error(), "slipway start hello") {
					t.Fatalf("a stopped server gave %v", err)
				}
				w.edit("hello", start)
				_, err = session.CallTool(t.Context(), call)
				w.must(err)
				w.must(session.Close())
			})
		}
	}
}
