package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

const sourceHelp = `SOURCE is owner/repo, a GitHub URL (also /tree/BRANCH/DIR), github:owner/repo#ref,
git+https://github.com/owner/repo@ref, a folder (., ./name, /path), a .tar.gz or .zip file,
npm:NAME[@VERSION], pypi:NAME[==VERSION], or the URL of a remote MCP server.`

func (c *cli) planCommand() *cobra.Command {
	var flags sourceFlags
	cmd := &cobra.Command{
		Use:   "plan SOURCE",
		Short: "Show what a deploy would do, and why",
		Long: "Show what a deploy would do, and why. It runs none of the source and needs no platform.\n" +
			"If one is running, it reads a GitHub repository, with the access that a deploy would have.\n\n" + sourceHelp,
		Example: `  slipway plan .
  slipway plan owner/repo --ref v2 --dir packages/server`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := flags.parse(args[0])
			if err != nil {
				return err
			}
			// So that an interrupted plan removes its temporary folder.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			plan, err := c.plan(ctx, source)
			if err != nil {
				return err
			}
			return c.print(plan, "%s", plan)
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

// plan leaves a repository to the platform if there is one, since a deploy would use its credentials and links.
func (c *cli) plan(ctx context.Context, source deployment.Source) (none deployment.Plan, err error) {
	if l, err := findLogin(c.data, os.Getenv); err == nil && source.Kind == deployment.GitHub {
		switch planned, err := client.New(l.URL, l.Token, c.team).Plan(ctx, client.PlanRequest{Source: source}); {
		case planned.Plan != nil:
			return *planned.Plan, nil
		case planned.Error != nil:
			return none, planned.Error
		case ctx.Err() != nil:
			return none, ctx.Err()
		case client.CodeOf(err) != client.Unreachable:
			c.notes.printf("slipway: planning here, as the platform did not: %v\n", err)
		}
	}
	github, err := readGitHub(c.data, os.Getenv)
	if err != nil {
		return none, err
	}
	return fetcher.Plan(ctx, github.GitHub, source)
}

// sourceFlags narrow a source.
type sourceFlags struct {
	ref, dir, command string
	with              []string
}

func (f *sourceFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.ref, "ref", "", "the branch, tag or commit (default: the repository's default branch)")
	flags.StringVar(&f.dir, "dir", "", "the server's `folder` within the source")
	flags.StringVar(&f.command, "command", "", "which of the source's commands is the server, by its `name`")
	flags.StringArrayVar(&f.with, "with", nil, "a `requirement` to install beside a pypi: package, such as 'mcp<2'; repeatable")
}

func (f *sourceFlags) parse(text string) (deployment.Source, error) {
	source, err := deployment.ParseSource(text)
	if err != nil {
		return source, err
	}
	// A wrong guess would hand the server's secrets to a stranger's repository.
	if info, err := os.Stat(text); err == nil && info.IsDir() && source.Kind == deployment.GitHub {
		return source, fmt.Errorf("%s could be a folder here or a GitHub repository; write ./%[1]s or github:%[1]s", text)
	}
	source.Ref, source.Command = cmp.Or(f.ref, source.Ref), f.command
	for _, requirement := range f.with {
		source.Add(requirement)
	}
	if f.dir != "" {
		source.Dir = path.Clean(filepath.ToSlash(f.dir))
	}
	if source.Kind == deployment.Upload {
		if _, err := os.Stat(source.Path); errors.Is(err, os.ErrNotExist) {
			return source, fmt.Errorf("there is no folder or archive at %s; check the path", source.Path)
		}
		if source.Path, err = filepath.Abs(source.Path); err != nil {
			return source, err
		}
	}
	return source, source.Validate()
}
