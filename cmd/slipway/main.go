// Slipway builds MCP servers from their source in a sandbox, and serves each behind a URL.
//
// This package is its command line. The files cmd_*.go are the commands, most of which only call the API. The files
// node*.go are the process that `up` and `serve` run, which wires services to NATS and to listeners. Both use the rest.
package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// cli is what every command shares.
type cli struct {
	json       bool
	team, data string
	caFile     string
	// out takes a command's result, and notes whatever else it has to say.
	out, notes console
	// understood is set once the command line has been accepted.
	understood bool
}

func main() {
	c := &cli{out: console{os.Stdout}, notes: console{os.Stderr}}
	cmd, err := c.root().ExecuteC()
	if err == nil {
		return
	}
	c.notes.printf("slipway: %v\n", err)
	if !c.understood {
		c.notes.printf("See %s --help.\n", cmd.CommandPath())
		os.Exit(exitUsage)
	}
	os.Exit(exitFailure)
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Turn a Git repository into a sandboxed MCP server behind a URL",
		Long: `Turn a Git repository into a sandboxed MCP server behind a URL.

Commands find the platform by SLIPWAY_URL and SLIPWAY_TOKEN, or else by the client.json
that "slipway up" or "slipway login" leaves in the data folder.
Every flag has a twin in the environment:
--listen is SLIPWAY_LISTEN, --freeze-after is SLIPWAY_FREEZE_AFTER, and so on.`,
		Example: `  slipway up
  slipway deploy owner/repo --name weather
  slipway connect weather`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: c.prepare,
	}
	flags := root.PersistentFlags()
	flags.BoolVar(&c.json, "json", false, "print only JSON on stdout")
	flags.StringVar(&c.team, "team", "default", "the team to act in, unless slipway login saved another")
	flags.StringVar(&c.data, "data", defaultData(), "the data `folder`")
	flags.StringVar(&c.caFile, "ca-file", "", "a `file` of certificate authorities to trust beside the system's")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Deploy", c.deployCommand(), c.importCommand(), c.redeployCommand(), c.rollbackCommand(), c.planCommand(), c.workspaceCommand())
	group("Configure", c.secretCommand(), c.configCommand(), c.egressCommand(), c.registryCommand(), c.exportCommand(), c.applyCommand())
	group("Inspect", c.dashboardCommand(), c.lsCommand(), c.statusCommand(), c.releasesCommand(), c.logsCommand(), c.auditCommand())
	group("Use", c.connectCommand(), c.toolsCommand(), c.callCommand(), c.mcpCommand())
	group("Control", c.restartCommand(), c.stopCommand(), c.startCommand(), c.rmCommand())
	group("Share", c.loginCommand(), c.teamCommand(), c.memberCommand(), c.tokenCommand())
	group("Operate", c.upCommand(), c.serveCommand(), c.clusterCommand(), c.backupCommand(), c.restoreCommand(),
		c.doctorCommand(), c.githubCommand(), c.openAPICommand(), c.versionCommand())
	root.AddCommand(environmentTopic())
	c.addCompletion(root)
	return root
}

// prepare runs before every command, once its line has been parsed.
func (c *cli) prepare(cmd *cobra.Command, _ []string) (err error) {
	if err := applyTwins(cmd.Flags(), os.Getenv); err != nil {
		return err
	}
	c.understood = true
	if err := trustAuthority(c.caFile); err != nil {
		return err
	}
	if c.data != "" {
		if c.data, err = filepath.Abs(c.data); err != nil {
			return err
		}
	}
	saved, _ := findLogin(c.data, os.Getenv) // a command that needs the login reports what is wrong with it
	if saved.Team != "" && !cmd.Flags().Changed("team") && cmd.Name() != "login" {
		c.team = saved.Team
	}
	return nil
}
