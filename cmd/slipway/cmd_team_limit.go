package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func (c *cli) limitCommand() *cobra.Command {
	show := func(limit client.Limit, err error) error {
		if err != nil {
			return err
		}
		return c.print(limit, "The limit of %s on %s is %s.\n", c.team, limit.Name, limit.Name.Format(limit.Value))
	}
	return withVerbs(&cobra.Command{
		Use:   "limit",
		Short: "List and change a team's limits",
		Long: `List and change a team's limits: servers, instances (awake at once), memory (that those use together),
builds (at once) and calls (a second). Only an operator changes them.`,
		Example: "  slipway team limit ls\n  slipway team limit set memory 8GiB --team research",
	}, &cobra.Command{
		Use:     "set LIMIT VALUE",
		Short:   "Give a team a limit of its own",
		Example: "  slipway team limit set builds 1 --team research",
		Args:    takes(2, 2),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			value, err := parseLimit(store.Limit(args[0]), args[1])
			if err != nil {
				return fmt.Errorf("%.70q cannot be the limit: %w", args[1], err)
			}
			return show(api.SetLimit(ctx, args[0], value))
		}),
	}, &cobra.Command{
		Use:     "rm LIMIT",
		Short:   "Put a limit back to its default",
		Example: "  slipway team limit rm builds --team research",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			return show(api.ResetLimit(ctx, args[0]))
		}),
	}, listCommand(c, "team limit", "List a team's limits", (*client.Client).Limits, []string{"LIMIT", "VALUE", "DEFAULT"},
		func(l client.Limit) []string {
			return []string{string(l.Name), l.Name.Format(l.Value), l.Name.Format(l.Default)}
		}))
}

func parseLimit(limit store.Limit, text string) (value int64, err error) {
	if limit == store.LimitMemory {
		err = size(&value).Set(text)
		return value, err
	}
	var count int
	err = number(&count).Set(text)
	return int64(count), err
}
