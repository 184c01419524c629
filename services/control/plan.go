package control

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// planTimeout is for a fetcher that died. One that lives answers within its own limit on a download.
const planTimeout = 3 * time.Minute

// Plan says what a deploy would do. It asks a fetcher, as only they may read GitHub.
func (c *Control) Plan(ctx context.Context, caller Caller, request client.PlanRequest) (client.Planned, error) {
	team, err := c.team(ctx, caller, access.Deploy)
	if err != nil {
		return client.Planned{}, err
	}
	if err := request.Source.Validate(); err != nil {
		return client.Planned{}, invalid(err)
	}
	name := cmp.Or(request.Name, request.Source.DefaultName())
	err = c.checkDeploy(ctx, caller, team, client.DeployRequest{Name: name, Source: request.Source})
	if err != nil || request.Source.Kind == deployment.Remote {
		return client.Planned{Name: name}, err
	}
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	reply, err := c.cfg.Bus.Plan(ctx, bus.PlanRequest{Team: team.ID, Name: name, Source: request.Source})
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		err = client.Errorf(client.Internal, "no fetcher is running, and only they read sources; try again, or have the operator start one")
	case errors.Is(err, context.DeadlineExceeded):
		err = client.Errorf(client.Timeout, "the fetcher gave no plan within %v; try again", planTimeout)
	}
	return client.Planned{Name: name, Commit: reply.Commit, Plan: reply.Plan, Error: reply.Error}, err
}
