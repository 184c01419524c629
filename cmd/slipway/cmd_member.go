package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func (c *cli) memberCommand() *cobra.Command {
	var role string
	add := &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a member to the team",
		Example: "  slipway member add support\n  slipway member add lead --role admin",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			member, err := api.AddMember(ctx, client.Member{Name: args[0], Role: store.Role(role)})
			if err != nil {
				return err
			}
			return c.print(member, "Added %s. Get their configuration with: slipway connect NAME --member %[1]s --team %s\n", member.Name, c.team)
		}),
	}
	set := &cobra.Command{
		Use:     "set NAME --role ROLE",
		Short:   "Change a member's role",
		Example: "  slipway member set support --role admin",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			member, err := api.SetRole(ctx, args[0], store.Role(role))
			if err != nil {
				return err
			}
			return c.print(member, "%s now has the role %s.\n", member.Name, member.Role)
		}),
	}
	add.Flags().StringVar(&role, "role", "", "member (the default), admin or operator")
	set.Flags().StringVar(&role, "role", "", "member, admin or operator")
	return withVerbs(&cobra.Command{
		Use:   "member",
		Short: "Manage the team's members",
		Long:  "Manage the team's members. Each gets their own instance of a server, with its own /data.\nMembers call servers, admins also deploy and change them, and operators run every team.",
		Example: `  slipway member add support
  slipway connect weather --member support`,
	}, add, set, &cobra.Command{
		Use:     "rm NAME",
		Short:   "Revoke a member's tokens, stop their instances, and delete their data for good",
		Example: "  slipway member rm support",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			member, err := api.RemoveMember(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(member, "Removed %s. Their tokens are revoked, and their instances and data are being deleted.\n", member.Name)
		}),
	}, listCommand(c, "member", "List the team's members", (*client.Client).Members,
		[]string{"NAME", "ROLE", "ACCESS"}, func(m client.Member) []string {
			return []string{m.Name, string(m.Role), map[bool]string{false: "tokens", true: "sign-in"}[m.SignsIn]}
		}))
}
