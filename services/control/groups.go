package control

import (
	"context"
	"strings"
	"unicode"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	maxGroups    = 100
	maxGroupName = 500
)

// SetGroups says which of the provider's groups make members of the team, and which admins.
func (c *Control) SetGroups(ctx context.Context, caller Caller, request client.GroupsRequest) (client.Team, error) {
	team, err := c.team(ctx, caller, access.Operate)
	if err != nil {
		return client.Team{}, err
	}
	team, err = c.store.Teams.Update(ctx, team.ID, func(team *store.Team) error {
		if err := replaceGroups(&team.Groups, request.Groups); err != nil {
			return err
		}
		return replaceGroups(&team.AdminGroups, request.AdminGroups)
	})
	if err == nil {
		err = c.guard.Sync(ctx)
	}
	return showTeam(team), err
}

func replaceGroups(groups, given *[]string) error {
	if given == nil {
		return nil
	}
	if len(*given) > maxGroups {
		return client.Errorf(client.Invalid, "a role may have %d groups; give fewer", maxGroups)
	}
	for _, group := range *given {
		if group == "" || len(group) > maxGroupName || group != strings.TrimSpace(group) || strings.ContainsFunc(group, unicode.IsControl) {
			return client.Errorf(client.Invalid, "%.70q cannot be a group; give it as the provider's claim has it, in up to %d bytes", group, maxGroupName)
		}
	}
	*groups = distinct(*given)
	return nil
}
