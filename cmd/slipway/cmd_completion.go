package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/printable"
)

// completeWithin keeps a shell from hanging on a platform that does not answer.
const completeWithin = 3 * time.Second

var takesName = regexp.MustCompile(`^\S+ [(\[]?NAME\b`)

// addCompletion adds cobra's own commands, and has shells complete the names of servers.
func (c *cli) addCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"help":       "slipway help secret set",
		"completion": "source <(slipway completion bash)",
		"bash":       "slipway completion bash > ~/.local/share/bash-completion/completions/slipway",
		"zsh":        "source <(slipway completion zsh)",
		"fish":       "slipway completion fish > ~/.config/fish/completions/slipway.fish",
		"powershell": "slipway completion powershell | Out-String | Invoke-Expression",
	}
	for _, top := range root.Commands() {
		namesOthers := slices.Contains([]string{"team", "member", "token", "registry"}, top.Name())
		for _, cmd := range commandsUnder(top) {
			if cmd.Example == "" && examples[cmd.Name()] != "" {
				cmd.Example = "  " + examples[cmd.Name()]
			}
			if takesName.MatchString(cmd.Use) && !namesOthers {
				cmd.ValidArgsFunction = c.completeFirst
			}
			if cmd.Flags().Lookup("server") != nil {
				_ = cmd.RegisterFlagCompletionFunc("server", c.completeServer) // it fails only for a flag that is missing, or has one
			}
		}
	}
}

// commandsUnder lists a command and all beneath it.
func commandsUnder(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsUnder(sub)...)
	}
	return all
}

func (c *cli) completeFirst(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return c.completeServer(cmd, args, typed)
}

// completeServer offers nothing after an error, which a shell has nowhere to show.
func (c *cli) completeServer(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	list := c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, completeWithin)
		defer cancel()
		servers, err := api.List(ctx)
		for _, s := range servers {
			if strings.HasPrefix(s.Name, typed) {
				names = append(names, printable.Text(s.Name))
			}
		}
		return err
	})
	if c.prepare(cmd, args) == nil { // again, now that the line's flags are parsed
		_ = list(cmd, args)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
