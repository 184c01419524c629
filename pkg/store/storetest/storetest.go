// Package storetest gives tests a real, empty NATS server.
package storetest

import (
	"log/slog"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
)

// New starts a server that lasts as long as the test, and connects to it.
func New(t testing.TB) job.Platform {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	server, err := bus.Embed(dataDir(t), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	b, err := server.Connect(bus.Control)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	s, err := store.Open(t.Context(), b)
	if err != nil {
		t.Fatal(err)
	}
	return job.Platform{Bus: b, Store: s, Log: log, Metrics: telemetry.NewMetrics()}
}
