package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
)

func addOIDC(flags *pflag.FlagSet, o *access.OIDC) {
	o.MaxAge = time.Hour
	flags.StringVar(&o.Issuer, "oidc-issuer", "", "the `URL` of the identity provider that members sign in with")
	flags.StringVar(&o.ClientID, "oidc-client-id", "", "slipway's client `id` there; any secret goes in SLIPWAY_OIDC_CLIENT_SECRET")
	flags.StringVar(&o.GroupsClaim, "oidc-groups-claim", "groups", "the `claim` that lists someone's groups")
	flags.StringVar(&o.Scope, "oidc-scope", "mcp", "the `scope` that an access token needs to call tools")
	flags.StringVar(&o.Audience, "oidc-audience", "", "an `audience` to accept at every endpoint, if the provider cannot name each")
	flags.StringVar(&o.Prompt, "oidc-prompt", "consent", "the `prompt` that slipway login sends; empty for none")
	flags.Var(duration(&o.MaxAge), "oidc-max-age", "how long the provider's word is believed")
}

// provider is nil unless one is set up. Its secret has no flag, since others can read a command line.
func (s *settings) provider() (*access.Provider, error) {
	o := s.oidc
	o.ClientSecret = strings.TrimSpace(os.Getenv("SLIPWAY_OIDC_CLIENT_SECRET"))
	return access.NewProvider(o)
}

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
