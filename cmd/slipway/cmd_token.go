package main

import (
	"cmp"
	"context"
	"fmt"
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
	}, add, c.tokenRemoveCommand(), listCommand(c, "token", "List your tokens, or as an admin the team's", (*client.Client).Tokens,
		[]string{"ID", "NAME", "MEMBER", "MAY", "SERVERS", "EXPIRES", "MADE BY"}, func(t client.Token) []string {
			may := cmp.Or(string(t.Scope), "as "+string(t.Role))
			return []string{t.ID, t.Name, t.Member, may, cmp.Or(strings.Join(t.Servers, ","), "all"), expiry(t), cmp.Or(t.MadeBy, "-")}
		}))
}

func (c *cli) tokenRemoveCommand() *cobra.Command {
	var made client.Made
	cmd := &cobra.Command{
		Use:   "rm NAME|ID",
		Short: "Revoke a token and those that it made, and end what they have open",
		Long: `Revoke a token, and with it those that it made and that they made, since a thief could have made them.
If you are only replacing it, --made keep leaves those working. The token that you use stays, unless you name it.`,
		Example: "  slipway token rm ci\n  slipway token rm old-laptop --made keep",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			revoked, err := api.RemoveTokenWith(ctx, args[0], made)
			if err != nil {
				return err
			}
			return c.print(revoked, "%s", describeRevoked(revoked))
		}),
	}
	cmd.Flags().StringVar((*string)(&made), "made", "", "revoke (the default) or keep the tokens that it made")
	return cmd
}

func describeRevoked(r client.Revoked) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Revoked %s of %s.\n", r.Name, r.Member)
	switch {
	case r.MadeCount == 0:
	case r.Kept:
		b.WriteString("The tokens that came of it still work:\n")
	default:
		b.WriteString("The tokens that came of it are revoked too, and whoever used them needs new ones:\n")
	}
	for _, t := range r.Made {
		fmt.Fprintf(&b, "  %s  %s of %s\n", t.ID, t.Name, t.Member)
	}
	if others := r.MadeCount - len(r.Made); others > 0 {
		fmt.Fprintf(&b, "  %d that token ls does not show you here\n", others)
	}
	return b.String()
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
