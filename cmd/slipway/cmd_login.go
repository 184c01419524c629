package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-mcp/slipway/pkg/client"
)

type loginOptions struct {
	team      string // if one was asked for
	port      uint16
	withToken bool
}

func (c *cli) loginCommand() *cobra.Command {
	var o loginOptions
	cmd := &cobra.Command{
		Use:   "login URL",
		Short: "Use a platform that runs elsewhere",
		Long: `Use a platform that runs elsewhere. Unless a token is piped in, you sign in through the browser,
or if the platform has no identity provider, are asked for a token. The token is checked, and
saved with the URL and your team in client.json, for later commands.`,
		Example: "  slipway login https://mcp.example.com\n  slipway login https://mcp.example.com < token.txt",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("team") {
				o.team = c.team
			}
			return c.signIn(cmd.Context(), strings.TrimRight(args[0], "/"), o)
		},
	}
	cmd.Flags().BoolVar(&o.withToken, "with-token", false, "ask for a token even where you could sign in")
	cmd.Flags().Uint16Var(&o.port, "callback-port", 0, "the `port` on 127.0.0.1 that the browser comes back to (default: any)")
	return cmd
}

// loginToken takes a token that is piped in, or else signs in, or else asks.
func (c *cli) loginToken(ctx context.Context, address string, o loginOptions) (string, error) {
	if o.withToken {
		return c.askSecret("the token")
	}
	piped := !term.IsTerminal(int(os.Stdin.Fd()))
	if piped {
		secret, err := c.askSecret("the token")
		if err != nil || strings.TrimSpace(secret) != "" {
			return secret, err
		}
	}
	secret, err := c.browserToken(ctx, address, o)
	if client.CodeOf(err) != client.NotFound {
		return secret, err
	}
	// The platform has no identity provider.
	if piped {
		return "", nil
	}
	return c.askSecret("the token")
}

func (c *cli) signIn(ctx context.Context, address string, o loginOptions) error {
	if _, ok := parseSite(address); !ok {
		return errors.New("that is not a platform's URL; give one such as https://mcp.example.com")
	}
	if _, err := os.Stat(filepath.Join(c.data, lockFile)); err == nil {
		return fmt.Errorf("%s belongs to a platform on this machine, whose operator's token would be lost; set SLIPWAY_DATA to another folder", c.data)
	}
	if err := prepareData(c.data); err != nil {
		return err
	}
	secret, err := c.loginToken(ctx, address, o)
	if err != nil {
		return err
	}
	l := login{URL: address, Token: strings.TrimSpace(secret)}
	if l.Token == "" || strings.ContainsFunc(l.Token, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return errors.New("give one token and nothing else; an admin makes it with slipway token add NAME --member YOU")
	}
	me, err := client.New(l.URL, l.Token, c.team).Me(ctx)
	if err != nil {
		return err
	}
	l.Team = cmp.Or(me.Team, c.team)
	if o.team != "" && l.Team != o.team {
		return fmt.Errorf("this token is for the team %s; leave out --team", l.Team)
	}
	if err := l.save(c.data); err != nil {
		return err
	}
	return c.print(me, "Signed in to %s as %s (%s) in the team %s. Expires: %s.\n", l.URL, me.Member, me.Role, l.Team, expiry(me))
}
