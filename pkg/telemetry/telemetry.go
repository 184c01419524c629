// Package telemetry is what operators see: structured logs and Prometheus metrics.
package telemetry

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
)

// NewLogger logs JSON lines at the level that LOG_LEVEL names; empty means info.
func NewLogger(w io.Writer, level string) (*slog.Logger, error) {
	var threshold slog.Level
	if threshold.UnmarshalText([]byte(cmp.Or(level, "info"))) != nil {
		return nil, fmt.Errorf("LOG_LEVEL is %q; use debug, info, warn or error", level)
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: threshold})), nil
}
