package client

import (
	"context"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// Limit is one of a team's limits as users see it.
type Limit struct {
	Name    store.Limit `json:"name"`
	Value   int64       `json:"value"`
	Default int64       `json:"default"`
}

// LimitRequest sets a limit.
type LimitRequest struct {
	Value int64 `json:"value"`
}

// Limits returns the team's limits.
func (c *Client) Limits(ctx context.Context) ([]Limit, error) {
	return fetch[[]Limit](ctx, c, http.MethodGet, route{action: "limits"}, nil)
}

// SetLimit gives the team a limit of its own.
func (c *Client) SetLimit(ctx context.Context, name string, value int64) (Limit, error) {
	return post[Limit](ctx, c, route{action: "limits", item: &name}, LimitRequest{value})
}

// ResetLimit puts a limit back to its default.
func (c *Client) ResetLimit(ctx context.Context, name string) (Limit, error) {
	return fetch[Limit](ctx, c, http.MethodDelete, route{action: "limits", item: &name}, nil)
}
