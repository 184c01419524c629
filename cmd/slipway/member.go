package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) memberCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "member",
		Short: "Add and list the team's members",
		Long:  "Add and list the team's members. Each gets their own instance of a server, with its own /data.",
		Example: `  slipway member add support
  slipway connect weather --member support`,
	}
	return withVerbs(cmd, &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a member to the team",
		Example: "  slipway member add support",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			member, err := api.AddMember(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(member, "Added %s. Get their configuration with: slipway connect NAME --member %[1]s\n", member.Name)
		}),
	}, &cobra.Command{
		Use:     "ls",
		Short:   "List the team's members",
		Example: "  slipway member ls",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			members, err := api.Members(ctx)
			if err != nil {
				return err
			}
			var names strings.Builder
			for _, member := range members {
				names.WriteString(member.Name + "\n")
			}
			return c.print(members, "%s", &names)
		}),
	})
}
