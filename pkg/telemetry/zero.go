package telemetry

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
