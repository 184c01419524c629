package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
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

// linkCommand makes github add or github rm.
func (c *cli) linkCommand(verb, short string, change func(*client.Client, context.Context, string) (client.Team, error)) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " OWNER",
		Short:   short,
		Example: "  slipway github " + verb + " acme --team research",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			team, err := change(api, ctx, strings.ToLower(args[0]))
			if err != nil {
				return err
			}
			c.noteDefaultReach(ctx, api)
			return c.print(team, "Owners linked to %s: %s\n", team.Name, owners(team))
		}),
	}
}

// noteDefaultReach says what the first link, and the removal of the last, do to the default team.
func (c *cli) noteDefaultReach(ctx context.Context, api *client.Client) {
	teams, err := api.Teams(ctx)
	switch linked := withLinks(teams); {
	case err != nil:
	case len(linked) == 0:
		c.notes.printf("No team has a link now, so the team %s may use the GitHub credentials for any owner.\n", store.DefaultTeam)
	case !slices.ContainsFunc(linked, func(t client.Team) bool { return t.Name == store.DefaultTeam }):
		c.notes.printf("The team %s has no link, so it can deploy only public repositories; see slipway github add.\n", store.DefaultTeam)
	}
}

// links returns the teams that have links. Only a running platform knows, and github ls needs none.
func (c *cli) links(ctx context.Context) []client.Team {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var teams []client.Team
	l, err := findLogin(c.data, os.Getenv)
	if err == nil {
		teams, err = client.New(l.URL, l.Token, c.team).Teams(ctx)
	}
	if err != nil {
		c.notes.printf("Links to teams are not shown: %v\n", err)
	}
	return withLinks(teams)
}

func withLinks(teams []client.Team) []client.Team {
	return slices.DeleteFunc(teams, func(t client.Team) bool { return len(t.GitHub) == 0 })
}
