package telemetry

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// Metrics are one process's metrics. Every label has a small, fixed set of values.
type Metrics struct {
	registry *prometheus.Registry
	mu       sync.Mutex
	measures []func()

	Phases, QueueWait, PushToLive, Wakes, Calls *prometheus.HistogramVec
	Cache, Restarts, Denied                     *prometheus.CounterVec
	QueueDepth, Instances, Tmpfs, Ready         *prometheus.GaugeVec
	NATSLost                                    *prometheus.GaugeVec
}

// NewMetrics registers the metrics in a registry of their own.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	seconds := func(name, help string, least float64, buckets int, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "slipway_" + name + "_seconds", Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, buckets),
		}, labels)
	}
	count := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: "slipway_" + name + "_total", Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: "slipway_" + name, Help: help}, labels)
	}
	m := &Metrics{
		registry:   registry,
		Phases:     seconds("phase_duration", "How long each phase of a deployment took.", 0.01, 15, "phase", "runtime", "outcome"),
		QueueWait:  seconds("queue_wait", "How long a job waited for a worker.", 0.005, 18, "queue"),
		PushToLive: seconds("push_to_live", "From hearing of a push until its release was live.", 0.1, 13),
		Wakes:      seconds("wake_duration", "How long a call waited for a frozen or dormant instance.", 0.0005, 17, "tier"),
		Calls:      seconds("call_duration", "How long tool calls took.", 0.0005, 19, "outcome"),
		Cache:      count("cache_lookups", "Whether a build found its dependencies, and a start its release, ready.", "cache", "result"),
		Restarts:   count("restarts", "Processes that died and were due to start again.", "cause"),
		Denied:     count("egress_denied", "Connections and names that an egress policy refused.", "phase"),
		QueueDepth: gauge("queue_depth", "Jobs that wait for a worker.", "queue"),
		Instances:  gauge("instances", "Instances that this spawner holds.", "state"),
		Tmpfs:      gauge("tmpfs_bytes", "Memory that files take.", "use"),
		Ready:      gauge("ready", "Whether NATS answers this process."),
		NATSLost:   gauge("nats_servers_lost", "NATS servers that should hold the store, but are down, cut off or behind."),
	}
	m.startHistograms()
	return m
}

// OnScrape has measure set its gauges whenever the metrics are read.
func (m *Metrics) OnScrape(measure func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.measures = append(m.measures, measure)
}

// Handler serves the metrics in Prometheus's format.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, measure := range m.measures {
			measure()
		}
		return m.registry.Gather()
	}), promhttp.HandlerOpts{})
}

// startHistograms gives each series its zero. A rate is a difference, so it would miss an event that also made its series.
func (m *Metrics) startHistograms() {
	for _, phase := range []string{"queued", "fetching", "installing", "building", "starting"} {
		for _, runtime := range []string{"node", "python", "go", "unknown"} {
			m.Phases.WithLabelValues(phase, runtime, "ok")
			m.Phases.WithLabelValues(phase, runtime, "failed")
		}
	}
	for _, queue := range []string{"fetch", "build", "gate", "flip"} {
		m.QueueWait.WithLabelValues(queue)
	}
	for _, outcome := range []string{"ok", "tool_error", "failed", "refused", "cancelled"} {
		m.Calls.WithLabelValues(outcome)
	}
}
