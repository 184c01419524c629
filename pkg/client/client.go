// Package client is control's API: its requests, replies and errors, and a Go client for it.
package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Client acts on one team of one platform. What the API refuses comes back as an *Error.
type Client struct {
	url, token, team string
	http             *http.Client
}

// New returns a client of the platform at a URL such as http://127.0.0.1:7420.
func New(url, token, team string) *Client {
	return &Client{url: url, token: token, team: team, http: http.DefaultClient}
}

// ForTeam returns the same client, acting on another team.
func (c *Client) ForTeam(team string) *Client {
	other := *c
	other.team = team
	return &other
}

// Upload streams a .tar.gz or a .zip of at most MaxUpload bytes to the platform.
func (c *Client) Upload(ctx context.Context, bundle io.Reader) (Upload, error) {
	return fetch[Upload](ctx, c, http.MethodPost, route{action: "uploads"}, bundle)
}

// Deploy opens a deployment and returns at once. The reply's Deployment is the new one.
func (c *Client) Deploy(ctx context.Context, request DeployRequest) (Server, error) {
	// Checked here too, since JSON would turn bytes that are not UTF-8 into others.
	for _, err := range []error{deployment.ValidateEnv(request.Env), deployment.ValidateArgs(request.Args)} {
		if err != nil {
			return Server{}, Errorf(Invalid, "%v", err)
		}
	}
	return post[Server](ctx, c, route{action: "servers"}, request)
}

// Redeploy opens a deployment that fetches and builds a server's source afresh.
func (c *Client) Redeploy(ctx context.Context, name string) (Server, error) {
	return fetch[Server](ctx, c, http.MethodPost, server(name, "redeploy"), nil)
}

// Rollback opens a deployment of a kept release, and pauses auto-deploy.
func (c *Client) Rollback(ctx context.Context, name string, request RollbackRequest) (Server, error) {
	return post[Server](ctx, c, server(name, "rollback"), request)
}

// Configure changes a server's settings, and opens a deployment if its processes would see the change.
func (c *Client) Configure(ctx context.Context, name string, request SettingsRequest) (Configured, error) {
	if err := request.Validate(); err != nil {
		return Configured{}, Errorf(Invalid, "%v", err)
	}
	return post[Configured](ctx, c, server(name, "settings"), request)
}

// Releases returns a server's kept releases, newest first.
func (c *Client) Releases(ctx context.Context, name string) ([]Release, error) {
	return fetch[[]Release](ctx, c, http.MethodGet, server(name, "releases"), nil)
}

// Follow passes emit a deployment's states and its whole log, and returns the deployment once it has
// ended. The last event is its final state. States that pass quickly show only in Phases.
func (c *Client) Follow(ctx context.Context, name, id string, emit func(Event) error) (Deployment, error) {
	var last Deployment
	err := c.stream(ctx, server(name, "deployments/"+url.PathEscape(id)+"/events"), func(event Event) error {
		if event.Deployment != nil {
			last = *event.Deployment
		}
		return emit(event)
	})
	return last, err
}

// List returns the team's servers by name.
func (c *Client) List(ctx context.Context) ([]Server, error) {
	return everyPage(ctx, c.ListPage)
}

// ListJSON is List with each server as the API gave it.
func (c *Client) ListJSON(ctx context.Context) ([]json.RawMessage, error) {
	return everyPage(ctx, func(ctx context.Context, request PageRequest) (Page[json.RawMessage], error) {
		return listPage[json.RawMessage](ctx, c, request)
	})
}

// Status returns one server.
func (c *Client) Status(ctx context.Context, name string) (Server, error) {
	return fetch[Server](ctx, c, http.MethodGet, server(name, ""), nil)
}

// Workspace passes read the workspace of a server's last failed build, in the form that archive.Unpack takes.
func (c *Client) Workspace(ctx context.Context, name string, read func(io.Reader) error) error {
	return c.do(ctx, http.MethodGet, server(name, "workspace"), nil, read)
}

// Logs passes emit a server's log, in batches.
func (c *Client) Logs(ctx context.Context, name string, request LogsRequest, emit func([]bus.Line) error) error {
	to := server(name, "logs")
	to.query = queryOf(request)
	return c.stream(ctx, to, func(event Event) error { return emit(event.Lines) })
}

// Tools lists a server's tools.
func (c *Client) Tools(ctx context.Context, name string) (Tools, error) {
	return fetch[Tools](ctx, c, http.MethodGet, server(name, "tools"), nil)
}

// Call calls a tool and returns MCP's result as it is. One with isError set is a result too.
func (c *Client) Call(ctx context.Context, name string, request CallRequest) (json.RawMessage, error) {
	return post[json.RawMessage](ctx, c, server(name, "call"), request)
}

// Connect returns a client configuration with a new token.
func (c *Client) Connect(ctx context.Context, request ConnectRequest) (Connection, error) {
	return post[Connection](ctx, c, route{action: "connections"}, request)
}

// Restart replaces a server's processes, and returns once they have been.
func (c *Client) Restart(ctx context.Context, name string) (Server, error) {
	return fetch[Server](ctx, c, http.MethodPost, server(name, "restart"), nil)
}

// DiscardData lets a server's stranded instances, or one member's, start elsewhere with an empty /data.
func (c *Client) DiscardData(ctx context.Context, name, member string) (Server, error) {
	to := server(name, "restart")
	to.query = queryOf(RestartRequest{DiscardData: true, Member: member})
	return fetch[Server](ctx, c, http.MethodPost, to, nil)
}

// Stop ends a server's processes until Start, and returns once they have ended.
func (c *Client) Stop(ctx context.Context, name string) (Server, error) {
	return fetch[Server](ctx, c, http.MethodPost, server(name, "stop"), nil)
}

// Start lets a stopped server take calls again.
func (c *Client) Start(ctx context.Context, name string) (Server, error) {
	return fetch[Server](ctx, c, http.MethodPost, server(name, "start"), nil)
}

// Remove ends a server. Unless purged, its data can be restored for seven days.
func (c *Client) Remove(ctx context.Context, name string, purge bool) error {
	to := server(name, "")
	to.query = queryOf(RemoveRequest{purge})
	_, err := fetch[struct{}](ctx, c, http.MethodDelete, to, nil)
	return err
}
