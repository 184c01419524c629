package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/definitions"
)

func (c *cli) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export",
		Short:   "Print the team's servers as a file for apply",
		Long:    "Print the team's servers, settings and egress as TOML, for slipway apply. Secrets are named, without their values.",
		Example: "  slipway export > servers.toml",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			servers, err := currentServers(ctx, api)
			if err != nil {
				return err
			}
			text := definitions.Export(c.team, servers).String()
			if c.json {
				return c.out.document(map[string]string{"toml": text})
			}
			// Not by printf, which would pass over a full disk. The text has no control characters.
			if _, err := fmt.Fprint(c.out.file, text); err != nil {
				return errors.Join(errors.New("the export is not whole"), err)
			}
			return nil
		}),
	}
}

func currentServers(ctx context.Context, api *client.Client) (current []definitions.Current, err error) {
	servers, err := api.List(ctx)
	if err != nil {
		return nil, err
	}
	current = make([]definitions.Current, 0, len(servers))
	for _, server := range servers {
		if len(server.Egress) == 0 {
			return nil, client.Errorf(client.Forbidden, "this token may not see the servers' egress; use one with no scope")
		}
		current = append(current, definitions.Current{Server: server, Egress: server.Egress})
	}
	return current, nil
}
