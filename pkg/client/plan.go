package client

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// PlanRequest asks what a deploy would do. Its fields are those of a DeployRequest.
type PlanRequest struct {
	Name   string            `json:"name,omitempty"`
	Source deployment.Source `json:"source"`
}

// Planned is what a deploy would do, or how it would fail while fetching. A remote server has neither.
type Planned struct {
	Name   string              `json:"name"`
	Commit deployment.Commit   `json:"commit,omitzero"`
	Plan   *deployment.Plan    `json:"plan,omitempty"`
	Error  *deployment.Failure `json:"error,omitempty"`
}

// Plan has the platform fetch and plan a source with the team's access. It runs and keeps nothing of it.
func (c *Client) Plan(ctx context.Context, request PlanRequest) (Planned, error) {
	return post[Planned](ctx, c, route{action: "plans"}, request)
}
