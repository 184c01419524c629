package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

func (c *cli) serveCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "serve SERVICE... --nats URL",
		Short: "Run any of the services against a NATS cluster",
		Long: `Run any of control, webhook, fetcher, builder, spawner and gateway against a NATS cluster. Each process needs a data
folder of its own. It waits for NATS, and for a first control. Without control, webhook or gateway it opens no port unless asked.`,
		Example: `  slipway serve builder --nats tls://nats-1.corp,tls://nats-2.corp --credentials /etc/slipway/credentials
  slipway serve control webhook gateway --nats nats://127.0.0.1 --public-url https://mcp.example.com`,
		Args: takes(1, len(bus.Services())),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range args {
				if !slices.Contains(bus.Services(), bus.Service(name)) {
					return fmt.Errorf("there is no service %q; choose from %v", name, bus.Services())
				}
			}
			if s.nats == "" {
				return errors.New("give the NATS servers with --nats, or run slipway up, which has its own")
			}
			names := slices.DeleteFunc(bus.Services(), func(name bus.Service) bool { return !slices.Contains(args, string(name)) })
			if !cmd.Flags().Changed("listen") && !slices.ContainsFunc(names, hasRoutes) {
				s.listen = ""
			}
			if slices.ContainsFunc(names, needsSandbox) {
				if err := sandbox.Supervise(); err != nil {
					return err
				}
			}
			return c.runNode(cmd.Context(), s, names, func(_ context.Context, n *node) error {
				n.log.Info("serving", "services", names, "url", n.url)
				if !c.json {
					return nil
				}
				return c.out.record(map[string]any{"services": names, "url": n.url, "data": c.data})
			})
		},
	}
	cmd.Flags().StringVar(&s.nats, "nats", "", "the NATS servers' `URLs`, with commas between")
	cmd.Flags().StringVar(&s.credentials, "credentials", "", "the `folder` that slipway cluster init made")
	s.add(cmd.Flags())
	return cmd
}
