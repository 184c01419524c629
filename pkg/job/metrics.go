package job

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// observe times the phase that is ending.
func (j *Job) observe(outcome string) {
	runtime := "unknown"
	if j.Release != nil {
		runtime = j.Release.Runtime.Name
	} else if j.Plan != nil {
		runtime = j.Plan.Runtime
	}
	for _, phase := range slices.Backward(j.Phases) {
		if phase.State == j.State {
			j.platform.Metrics.Phases.WithLabelValues(string(phase.State), runtime, outcome).Observe(time.Since(phase.Start).Seconds())
			return
		}
	}
}

// observeWait times a job from when it was queued to its first claim.
func (p Platform) observeWait(msg jetstream.Msg, unclaimed deployment.Deployment) {
	if meta, err := msg.Metadata(); err == nil && !unclaimed.Claimed {
		p.Metrics.QueueWait.WithLabelValues(string(unclaimed.Job)).Observe(time.Since(meta.Timestamp).Seconds())
	}
	if unclaimed.State == deployment.Queued {
		(&Job{Deployment: unclaimed, platform: p}).observe("ok")
	}
}

// observeLive times a push from its deployment's opening.
func (j *Job) observeLive() {
	if j.Trigger == deployment.ByPush {
		j.platform.Metrics.PushToLive.WithLabelValues().Observe(time.Since(j.Phases[0].Start).Seconds())
	}
}
