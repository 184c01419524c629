package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) tokenCommand() *cobra.Command {
	var request client.TokenRequest
	add := &cobra.Command{
		Use:   "add NAME",
		Short: "Make a token, and print it this once",
		Example: `  slipway token add laptop --member support
  slipway token add ci --scope deploy --server weather --expires 30d`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			request.Name = args[0]
			token, err := api.AddToken(ctx, request)
			if err != nil {
				return err
			}
			c.notes.printf("Made %s for %s; it cannot be shown again. Expires: %s.\n", token.Name, token.Member, expiry(token))
			return c.print(token, "%s\n", token.Secret)
		}),
	}
	flags := add.Flags()
	flags.StringVar(&request.Member, "member", "", "the member whose token it is (default: you)")
	flags.StringVar((*string)(&request.Scope), "scope", "", "call, deploy or agent (default: all that the member may do)")
	flags.StringSliceVar(&request.Servers, "server", nil, "the `name` of a server that it is confined to; repeatable")
	flags.StringVar(&request.Expires, "expires", "", "a `lifetime` such as 12h or 30d, or never (default: 90d, or 365d if it can only call)")
	return withVerbs(&cobra.Command{
		Use:     "token",
		Short:   "Make, list and revoke tokens",
		Long:    "Make, list and revoke tokens. A new token is never stronger than yours, and does not outlive it.",
		Example: "  slipway token add ci --scope deploy\n  slipway token rm ci",
	}, add, &cobra.Command{
		Use:     "rm NAME|ID",
		Short:   "Revoke a token, and end what it has open",
		Example: "  slipway token rm ci",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			token, err := api.RemoveToken(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(token, "Revoked %s of %s.\n", token.Name, token.Member)
		}),
	}, listCommand(c, "token", "List your tokens, or as an admin the team's", (*client.Client).Tokens,
		[]string{"ID", "NAME", "MEMBER", "MAY", "SERVERS", "EXPIRES"}, func(t client.Token) []string {
			may := cmp.Or(string(t.Scope), "as "+string(t.Role))
			return []string{t.ID, t.Name, t.Member, may, cmp.Or(strings.Join(t.Servers, ","), "all"), expiry(t)}
		}))
}

func expiry(token client.Token) string {
	when := token.Expires.Local().Format("2006-01-02 15:04")
	switch {
	case token.Expires.IsZero():
		return "never"
	case token.Expires.Before(time.Now()):
		return when + " (expired)"
	}
	return when
}
