package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login URL",
		Short: "Use a platform that runs elsewhere",
		Long: `Use a platform that runs elsewhere. The token comes from stdin or a prompt. It is checked, and
saved with the URL and your team in client.json, for later commands.`,
		Example: "  slipway login https://mcp.example.com\n  slipway login https://mcp.example.com < token.txt",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.signIn(cmd.Context(), strings.TrimRight(args[0], "/"), cmd.Flags().Changed("team"))
		},
	}
}

func (c *cli) signIn(ctx context.Context, address string, teamGiven bool) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(address, "?#@") {
		return errors.New("that is not a platform's URL; give one such as https://mcp.example.com")
	}
	if _, err := os.Stat(filepath.Join(c.data, lockFile)); err == nil {
		return fmt.Errorf("%s belongs to a platform on this machine, whose operator's token would be lost; set SLIPWAY_DATA to another folder", c.data)
	}
	if err := prepareData(c.data); err != nil {
		return err
	}
	secret, err := c.askSecret("the token")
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
	if l.Team = cmp.Or(me.Team, c.team); teamGiven && l.Team != c.team {
		return fmt.Errorf("this token is for the team %s; leave out --team", l.Team)
	}
	if err := l.save(c.data); err != nil {
		return err
	}
	return c.print(me, "Signed in to %s as %s (%s) in the team %s. Expires: %s.\n", l.URL, me.Member, me.Role, l.Team, expiry(me))
}
