// Package telemetry is what operators see: structured logs and Prometheus metrics.
package telemetry

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// NewLogger logs JSON lines at the level that LOG_LEVEL names; empty means info.
func NewLogger(w io.Writer, level string) (*slog.Logger, error) {
	var threshold slog.Level
	if threshold.UnmarshalText([]byte(cmp.Or(level, "info"))) != nil {
		return nil, fmt.Errorf("LOG_LEVEL is %q; use debug, info, warn or error", level)
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: threshold})), nil
}

// Metrics are one process's metrics. Every label has a small, fixed set of values.
type Metrics struct {
	registry *prometheus.Registry
	Phases   *prometheus.HistogramVec
}

// NewMetrics registers the metrics in a registry of their own.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Metrics{
		registry: registry,
		Phases: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "slipway_phase_duration_seconds",
			Help:    "How long each phase of a deployment took.",
			Buckets: prometheus.ExponentialBuckets(0.01, 2, 15),
		}, []string{"phase", "runtime", "outcome"}),
	}
}

// Handler serves the metrics in Prometheus's format.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
