package control

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// deploySettings lays the settings that come with a deploy over a server, for a caller who could configure it.
func (c *Control) deploySettings(ctx context.Context, caller Caller, server *deployment.Server, request client.DeployRequest) error {
	if request.Settings == nil {
		return nil
	}
	if err := caller.may(access.Administer, server.Team, server.ID); err != nil {
		return err
	}
	return c.set(ctx, server, *request.Settings)
}
