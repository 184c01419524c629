package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) workspaceCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "workspace NAME [DIR]",
		Short: "Unpack the files of a failed build",
		Long: `Unpack the files of a server's last failed build into a new folder, by default NAME-workspace.
For a deploy that an agent cancelled, they are its source.
They are kept for 24 hours. The repository's code wrote them, so its links may point anywhere.`,
		Example: "  slipway workspace weather",
		Args:    takes(1, 2),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			dir := args[0] + "-workspace"
			if len(args) == 2 {
				dir = args[1]
			}
			if entries, _ := os.ReadDir(dir); len(entries) > 0 {
				return fmt.Errorf("%s is not empty; name a new folder", dir)
			}
			if err := api.Workspace(ctx, args[0], func(r io.Reader) error { return unpack(ctx, r, dir) }); err != nil {
				return err
			}
			return c.print(map[string]string{"dir": dir}, "Unpacked the workspace into %s\n", dir)
		}),
	}
}

func unpack(ctx context.Context, r io.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return archive.Unpack(ctx, r, root, archive.Limits{Bytes: 8 << 30, Files: 1_000_000})
}
