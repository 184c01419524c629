package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) teamCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:     "team",
		Short:   "Add, list, change and remove teams",
		Long:    "Add, list and remove teams. A team sees nothing of another's. Only an operator adds and removes them.",
		Example: "  slipway team add research\n  slipway member add lead --role admin --team research",
	}, &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a team",
		Example: "  slipway team add research",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			team, err := api.AddTeam(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(team, "Added %s. Give it an admin with: slipway member add NAME --role admin --team %[1]s\n", team.Name)
		}),
	}, &cobra.Command{
		Use:     "rm NAME",
		Short:   "Remove a team that has no servers, with its members and all its data",
		Example: "  slipway team rm research",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			team, err := api.RemoveTeam(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(team, "Removed %s and its members.\n", team.Name)
		}),
	}, c.teamSetCommand(), c.limitCommand(), listCommand(c, "team", "List the teams that you may see", (*client.Client).Teams,
		[]string{"NAME", "GITHUB OWNERS", "GROUPS"}, func(t client.Team) []string { return []string{t.Name, owners(t), teamGroups(t)} }))
}

func owners(team client.Team) string { return cmp.Or(strings.Join(team.GitHub, ", "), "none") }

func (c *cli) teamSetCommand() *cobra.Command {
	var groups, adminGroups []string
	given := func(list []string) *[]string {
		if len(list) == 0 {
			return nil
		}
		return new(slices.DeleteFunc(list, func(group string) bool { return group == "" }))
	}
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Say which of the identity provider's groups belong to a team",
		Long:    "Say which of the identity provider's groups belong to a team. Each flag replaces its own list, and an empty value clears it.",
		Example: "  slipway team set research --group scientists --group interns --admin-group leads\n  slipway team set research --admin-group=",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			request := client.GroupsRequest{Groups: given(groups), AdminGroups: given(adminGroups)}
			if request == (client.GroupsRequest{}) {
				return errors.New("there is nothing to set; give --group or --admin-group")
			}
			team, err := api.ForTeam(args[0]).SetGroups(ctx, request)
			if err != nil {
				return err
			}
			return c.print(team, "Groups of %s: %s\n", team.Name, teamGroups(team))
		}),
	}
	cmd.Flags().StringArrayVar(&groups, "group", nil, "a `group` whose people are members; repeatable")
	cmd.Flags().StringArrayVar(&adminGroups, "admin-group", nil, "a `group` whose people are admins; repeatable")
	return cmd
}

func teamGroups(team client.Team) string {
	all := slices.Clone(team.Groups)
	for _, group := range team.AdminGroups {
		all = append(all, group+" (admins)")
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}
