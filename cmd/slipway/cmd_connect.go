package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/clientsetup"
)

func (c *cli) connectCommand() *cobra.Command {
	var request client.ConnectRequest
	var app application
	var stdio bool
	configure := c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
		program, err := ownPath()
		if err != nil && app.Launches() {
			return err
		}
		setup, err := app.Connect(ctx, api, c.team, program, request)
		if err != nil {
			return err
		}
		if setup.SignsIn {
			c.notes.printf("The client will ask you to sign in. For one that cannot, add --with-token.\n")
		}
		if setup.Where != "" {
			c.notes.printf("%s\n", setup.Where)
		}
		if app.Launches() {
			c.notes.printf("On another machine, change command to the path of slipway there.\n")
		}
		if c.json || setup.Text == "" {
			return c.out.document(setup.Document)
		}
		c.out.printf("%s", setup.Text)
		return nil
	})
	cmd := &cobra.Command{
		Use:   "connect [NAME | --agent]",
		Short: "Print a configuration to paste into an MCP client",
		Long: `Print a configuration to paste into an MCP client. It holds a new token that can only call
that server, or with no name the team's servers, and that cannot be shown again.
Where the platform has an identity provider it holds none, and the client signs in.
With --client it is in that client's format, and stderr says where it goes.

With --agent it is for the agent tools, by which a coding agent deploys. Run it once for each agent.

With --stdio, be the server for a client that only launches commands. That makes no token:
it calls with SLIPWAY_TOKEN, or else with the one in client.json.`,
		Example: `  slipway connect weather > .mcp.json
  slipway connect weather --client cursor
  slipway connect --client claude-desktop --member support`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				request.Server = args[0]
			}
			switch {
			case request.Agent && stdio:
				c.understood = false
				return errors.New("--stdio takes no --agent; slipway mcp serves the agent tools on stdio")
			case !stdio:
				return configure(cmd, args)
			case app.Application != "" || request.Member != "":
				c.understood = false
				return errors.New("--stdio calls as the member whose token it is given, and takes no --client or --member; " +
					"for a configuration that launches it, use --client claude-desktop without --stdio")
			}
			return c.bridge(cmd.Context(), request.Server)
		},
	}
	cmd.Flags().StringVar(&request.Member, "member", "", "the member whose token it is (default: you)")
	cmd.Flags().StringVar(&request.Expires, "expires", "", "the token's `lifetime`, such as 12h or 30d, or never (default: 365d, or 90d with --agent)")
	cmd.Flags().BoolVar(&request.WithToken, "with-token", false, "make a token even where clients can sign in")
	cmd.Flags().BoolVar(&request.Agent, "agent", false, "connect a coding agent to the tools that deploy")
	cmd.Flags().Var(&app, "client", "the client to print for: "+strings.Join(clientsetup.Applications(), ", "))
	cmd.Flags().BoolVar(&stdio, "stdio", false, "speak MCP on stdin and stdout")
	return cmd
}

// application is the value of --client.
type application struct{ clientsetup.Application }

func (a *application) Type() string { return "name" }

func (a *application) String() string { return string(a.Application) }

func (a *application) Set(name string) error {
	if !slices.Contains(clientsetup.Applications(), name) {
		return fmt.Errorf("use one of %s, or leave it out for the common JSON format", strings.Join(clientsetup.Applications(), ", "))
	}
	a.Application = clientsetup.Application(name)
	return nil
}

// ownPath is absolute, as desktop programs lack the shell's PATH. It keeps a link, which outlives an upgrade.
func ownPath() (string, error) {
	if found, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(found)
	}
	return os.Executable()
}
