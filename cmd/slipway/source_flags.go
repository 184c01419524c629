package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const sourceHelp = `SOURCE is owner/repo, a GitHub URL (also /tree/BRANCH/DIR), github:owner/repo#ref,
git+https://github.com/owner/repo@ref, a folder (., ./name, /path), a .tar.gz or .zip file,
npm:NAME[@VERSION], pypi:NAME[==VERSION], or the URL of a remote MCP server.`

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
