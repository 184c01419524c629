package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func (c *cli) githubCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "github",
		Short: "Create the GitHub App, and link GitHub owners to teams",
		Long:  "Create the GitHub App, and link GitHub owners to teams. Run setup and ls where slipway up runs: they use its data folder.",
		Example: `  slipway github setup --public-url https://mcp.example.com
  slipway github ls`,
	},
		c.githubSetupCommand(),
		c.githubLsCommand(),
		c.linkCommand("add", "Let the team deploy an owner's private repositories", (*client.Client).Link),
		c.linkCommand("rm", "Take an owner's link from the team", (*client.Client).Unlink),
	)
}

func (c *cli) githubLsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   "Show the GitHub credentials in use, where the App is installed, and the teams' links",
		Example: "  slipway github ls",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.listGitHub(cmd.Context()) },
	}
}

func (c *cli) listGitHub(ctx context.Context) error {
	g, err := readGitHub(c.data, os.Getenv)
	if err != nil {
		return err
	}
	shown := struct {
		App           fetcher.App            `json:"app,omitzero"`
		Installations []fetcher.Installation `json:"installations"`
		Token         bool                   `json:"token"`
		WebhookSecret bool                   `json:"webhook_secret"`
		Links         []client.Team          `json:"links"`
	}{
		Installations: []fetcher.Installation{},
		Token:         g.Token != "",
		WebhookSecret: g.webhookSecret != "",
		Links:         append([]client.Team{}, c.links(ctx)...),
	}
	rows := [][]string{{"App", "none; create one with slipway github setup"}}
	if g.AppID != 0 || g.AppKey != nil {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		app, installations, err := g.Installations(ctx)
		if err != nil {
			return err
		}
		shown.App, shown.Installations = app, append(shown.Installations, installations...)
		rows = [][]string{{"App", fmt.Sprintf("%s (%d)", app.Slug, app.ID)}, {"Install at", app.InstallURL()}}
	}
	if c.json {
		return c.out.document(shown)
	}
	for _, i := range shown.Installations {
		where := fmt.Sprintf("%s, %s repositories", i.Account, i.Repositories)
		if i.Suspended {
			where += " (suspended)"
		}
		rows = append(rows, []string{"Installed on", where})
	}
	for _, team := range shown.Links {
		rows = append(rows, []string{"Linked to " + team.Name, owners(team)})
	}
	set := map[bool]string{true: "set", false: "none"}
	c.out.table(append(rows, []string{"Token", set[shown.Token]}, []string{"Webhook secret", set[shown.WebhookSecret]}))
	return nil
}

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
	if err != nil {
		return
	}
	switch linked := withLinks(teams); {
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
	api, err := c.api()
	if err == nil {
		teams, err = api.Teams(ctx)
	}
	if err != nil {
		c.notes.printf("Links to teams are not shown: %v\n", err)
	}
	return withLinks(teams)
}

func withLinks(teams []client.Team) []client.Team {
	return slices.DeleteFunc(teams, func(t client.Team) bool { return len(t.GitHub) == 0 })
}
