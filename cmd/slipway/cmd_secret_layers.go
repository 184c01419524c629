package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// secretsCommand completes a command that changes the secrets of a server, of the team or of the caller.
// fill gets the arguments after the server's name.
func (c *cli) secretsCommand(cmd *cobra.Command, fill func([]string) (client.SecretsRequest, error)) *cobra.Command {
	var teamWide, mine bool
	c.settingsCommand(cmd, func(request *client.SettingsRequest, args []string) error {
		secrets, err := fill(args)
		request.Env, request.Files, request.Unset = secrets.Env, secrets.Files, secrets.Unset
		return err
	})
	ofServer := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case teamWide && mine:
			return errors.New("--team-wide and --mine are different layers; give one")
		case teamWide:
			return c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
				request, err := fill(args)
				if err != nil {
					return err
				}
				return c.setTeamSecrets(ctx, api, request, cmd.Flag("no-wait").Value.String() == "true")
			})(cmd, args)
		case len(args) == 0:
			return fmt.Errorf("usage: %s", cmd.UseLine())
		case mine:
			return c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
				request, err := fill(args[1:])
				if err != nil {
					return err
				}
				secrets, err := api.SetOwnSecrets(ctx, args[0], request)
				if err != nil {
					return err
				}
				return c.print(secrets, "Saved, for your next call to %s.\n", args[0])
			})(cmd, args)
		}
		return ofServer(cmd, args)
	}
	cmd.Flags().BoolVar(&teamWide, "team-wide", false, "the team's secrets, for the servers that name them; give no NAME")
	cmd.Flags().BoolVar(&mine, "mine", false, "your own secrets, for your instance of the server")
	return cmd
}

// setTeamSecrets fails if any server did not start with the change.
func (c *cli) setTeamSecrets(ctx context.Context, api *client.Client, request client.SecretsRequest, noWait bool) (failures error) {
	offered, err := api.SetTeamSecrets(ctx, request)
	if err != nil {
		return err
	}
	lines := []string{"Saved."}
	if len(offered.Servers) == 0 {
		lines[0] += " Nothing was restarted; a server gets only what slipway config set NAME team-keys names."
	}
	for i := range offered.Servers {
		server := &offered.Servers[i]
		if noWait {
			lines = append(lines, "Trying it on "+server.Name)
			continue
		}
		c.commentary().printf("Trying the change on %s\n", server.Name)
		server.Deployment, err = awaitQuietly(ctx, api, *server)
		if err == nil {
			err = outcome(server.Deployment)
		}
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		lines = append(lines, server.Name+" is live with it")
	}
	return errors.Join(failures, c.print(offered, "%s\n", strings.Join(lines, "\n")))
}

func (c *cli) secretLsCommand() *cobra.Command {
	var teamWide bool
	cmd := &cobra.Command{
		Use:     "ls (NAME | --team-wide)",
		Short:   "List variables, each with the layer that is in force for you",
		Example: "  slipway secret ls weather",
		Args:    takes(0, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) (err error) {
			var secrets []client.Secret
			switch {
			case teamWide == (len(args) == 1):
				err = errors.New("give a server's NAME, or --team-wide")
			case teamWide:
				secrets, err = api.TeamSecrets(ctx)
			default:
				secrets, err = api.Secrets(ctx, args[0])
			}
			if err != nil {
				return err
			}
			if c.json {
				return c.out.document(secrets)
			}
			var rows [][]string
			for _, secret := range secrets {
				rows = append(rows, []string{secret.Name, describeSecret(secret)})
			}
			c.out.table(rows)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&teamWide, "team-wide", false, "list the team's secrets, and the servers that name them")
	return cmd
}

func describeSecret(s client.Secret) string {
	text := cmp.Or(s.Layer, "not set")
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{s.File, "file"},
		{s.MemberKey && s.Layer != client.MemberLayer, "set yours with --mine"},
		{s.Pending, "pending"},
		{s.Outdated, "outdated: the team has a newer value"},
		{s.Unused, "yours is not used: it is no longer a member key"},
		{len(s.Servers) > 0, "named by " + strings.Join(s.Servers, ", ")},
	} {
		if note.applies {
			text += " (" + note.text + ")"
		}
	}
	return text
}

func (c *cli) rotateKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rotate-key",
		Short:   "Seal every team's secrets to a new key (operator)",
		Example: "  slipway secret rotate-key",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			rotated, err := api.RotateKey(ctx)
			if err != nil {
				return err
			}
			return c.print(rotated, "Secrets sealed to the new key: %d. Back up secrets.key again, and copy it to any other spawner.\n", rotated.Secrets)
		}),
	}
}
