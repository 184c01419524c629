package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
)

// home is a data folder that this process holds, with its log and its way to NATS.
type home struct {
	log      *slog.Logger
	connect  connector
	lock     *flock.Flock
	embedded *bus.Embedded // nil in a cluster
}

// openHome starts the folder's own NATS, unless it is given a cluster's URLs.
func openHome(ctx context.Context, data, urls, credentials string) (*home, error) {
	log, err := telemetry.NewLogger(os.Stderr, os.Getenv("LOG_LEVEL"))
	if err != nil {
		return nil, err
	}
	lock, err := claimData(ctx, data)
	if err != nil {
		return nil, err
	}
	if urls != "" {
		connect := func(name bus.Service) (*bus.Bus, error) { return cluster.Connect(urls, credentials, name) }
		return &home{log: log, connect: connect, lock: lock}, nil
	}
	embedded, err := bus.Embed(filepath.Join(data, "nats"), log)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &home{log: log, connect: embedded.Connect, lock: lock, embedded: embedded}, nil
}

func (h *home) close() {
	if h.embedded != nil {
		h.embedded.Close()
	}
	h.lock.Close()
}
