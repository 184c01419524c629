package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
)

func (c *cli) serveCommand() *cobra.Command {
	var (
		s    settings
		urls string
	)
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
			if urls == "" {
				return errors.New("give the NATS servers with --nats, or run slipway up, which has its own")
			}
			names := slices.DeleteFunc(bus.Services(), func(name bus.Service) bool { return !slices.Contains(args, string(name)) })
			if !cmd.Flags().Changed("listen") && !slices.ContainsFunc(names, func(s bus.Service) bool { return !sandboxes([]bus.Service{s}) }) {
				s.listen = ""
			}
			if sandboxes(names) {
				if err := sandbox.Supervise(); err != nil {
					return err
				}
			}
			return c.serve(cmd.Context(), s, names, urls)
		},
	}
	cmd.Flags().StringVar(&urls, "nats", "", "the NATS servers' `URLs`, with commas between")
	cmd.Flags().StringVar(&s.credentials, "credentials", "", "the `folder` that slipway cluster init made")
	s.add(cmd.Flags())
	return cmd
}

func (c *cli) serve(ctx context.Context, s settings, names []bus.Service, urls string) error {
	stop, hurry := interrupts(ctx)
	log, err := telemetry.NewLogger(os.Stderr, os.Getenv("LOG_LEVEL"))
	if err != nil {
		return err
	}
	lock, err := claimData(ctx, c.data)
	if err != nil {
		return err
	}
	defer lock.Close()
	n, err := openNode(stop, s, c.data, names, log, func(name bus.Service) (*bus.Bus, error) { return cluster.Connect(urls, s.credentials, name) })
	if err != nil {
		return err
	}
	defer n.close()
	if c.json {
		if err := c.out.record(map[string]any{"services": names, "url": n.url, "data": c.data}); err != nil {
			return err
		}
	}
	log.Info("serving", "services", names, "url", n.url)
	return n.serve(stop, hurry)
}
