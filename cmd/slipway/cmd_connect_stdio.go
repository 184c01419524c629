package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway-mcp/slipway/pkg/bridge"
	"github.com/slipway-mcp/slipway/pkg/clientsetup"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// bridge serves a server, or with no name the team's servers, on stdio. It leaves the API alone,
// which a token that can only call may not use.
func (c *cli) bridge(ctx context.Context, server string) error {
	for _, name := range []string{c.team, cmp.Or(server, c.team)} {
		if err := deployment.ValidateName(name); err != nil {
			return err
		}
	}
	l, err := findLogin(c.data, os.Getenv)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends even a write to a client that no longer reads
	return bridge.Run(ctx, bridge.Config{
		URL: l.URL + clientsetup.EndpointPath(c.team, server), Token: l.Token, In: os.Stdin, Out: os.Stdout,
		Warn: func(err error) { c.notes.printf("slipway: %v\n", err) },
	})
}
