package spawner

import (
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// The values of the spawner's labels.
const (
	releaseCache = "release"
	runPhase     = "run"

	causeExit   = "exit"
	causeMemory = "memory"
	causeKilled = "killed"
	causeStart  = "start"
)

// openMetrics makes each series, since a rate needs the zero before the first.
func (s *Spawner) openMetrics() {
	for _, tier := range []deployment.InstanceState{deployment.Frozen, deployment.Dormant} {
		s.Metrics.Wakes.WithLabelValues(string(tier))
	}
	for _, cause := range []string{causeExit, causeMemory, causeKilled, causeStart} {
		s.Metrics.Restarts.WithLabelValues(cause)
	}
	s.Metrics.Cache.WithLabelValues(releaseCache, "hit")
	s.Metrics.Cache.WithLabelValues(releaseCache, "miss")
	s.Metrics.Denied.WithLabelValues(runPhase)
	s.Metrics.OnScrape(s.measure)
}

func (s *Spawner) measure() {
	counts := map[deployment.InstanceState]float64{
		deployment.Running: 0, deployment.Frozen: 0, deployment.Dormant: 0, deployment.Stopped: 0, deployment.Crashed: 0,
	}
	for _, i := range s.all() {
		i.mu.Lock()
		counts[i.state()]++
		i.mu.Unlock()
	}
	for state, count := range counts {
		s.Metrics.Instances.WithLabelValues(string(state)).Set(count)
	}
	s.Metrics.Tmpfs.WithLabelValues("releases").Set(float64(s.directories.inMemory.Load()))
}

func (s *Spawner) observeWake(tier deployment.InstanceState, began time.Time) {
	s.Metrics.Wakes.WithLabelValues(string(tier)).Observe(time.Since(began).Seconds())
}

// crashCause is why a process that has gone died.
func (p *process) crashCause() string {
	switch {
	case p.cause.Load() != nil:
		return causeKilled
	case p.Exit().OutOfMemory:
		return causeMemory
	}
	return causeExit
}
