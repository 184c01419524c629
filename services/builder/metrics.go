package builder

// Values of labels.
const dependenciesCache, installPhase = "dependencies", "install"

// startMetrics sets the counters to zero, which a rate needs before the first count.
func (b *Builder) startMetrics() {
	m := b.cfg.Metrics
	m.Cache.WithLabelValues(dependenciesCache, "hit")
	m.Cache.WithLabelValues(dependenciesCache, "miss")
	m.Denied.WithLabelValues(installPhase)
	m.OnScrape(func() { m.Tmpfs.WithLabelValues("workspaces").Set(float64(b.used())) })
}

func (b *Builder) used() (bytes int64) {
	for w := range b.busy.Range {
		bytes += w.(*workspace).Used()
	}
	return bytes
}
