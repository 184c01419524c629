package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/slipway-mcp/slipway/pkg/audit"
)

// Calls is a server's last hour of tool calls: every member's for an admin, else the caller's own.
type Calls struct {
	// Buckets are 60 minutes, oldest first. The last is the current one.
	Buckets []audit.Bucket `json:"buckets"`
	// Partial says that some calls are not counted. Each request counts more of them, newest first.
	Partial bool `json:"partial"`
}

// Calls returns a server's last hour of tool calls.
func (c *Client) Calls(ctx context.Context, name string) (Calls, error) {
	return fetch[Calls](ctx, c, http.MethodGet, server(name, "calls"), nil)
}

// Deployments returns a server's kept deployments, newest first.
func (c *Client) Deployments(ctx context.Context, name string) ([]Deployment, error) {
	return fetch[[]Deployment](ctx, c, http.MethodGet, server(name, "deployments"), nil)
}

// Deployment returns one of a server's deployments, with its plan.
func (c *Client) Deployment(ctx context.Context, name string, number int) (Deployment, error) {
	return fetch[Deployment](ctx, c, http.MethodGet, server(name, "deployments/"+strconv.Itoa(number)), nil)
}
