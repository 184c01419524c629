package control

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// measureNATS gives no value while NATS does not answer, which slipway_ready tells of.
func (c *Control) measureNATS() {
	ctx, cancel := context.WithTimeout(c.running, bus.TryTimeout)
	defer cancel()
	c.cfg.Metrics.NATSLost.Reset()
	if lost, err := c.store.LostReplicas(ctx); err == nil {
		c.cfg.Metrics.NATSLost.WithLabelValues().Set(float64(lost))
	}
}

// measureQueues counts from the records, so it also sees the builds that wait for their team's turn.
func (c *Control) measureQueues() {
	waiting := map[deployment.Job]float64{}
	for _, e := range c.deployments.All() {
		if !e.Value.Claimed {
			waiting[e.Value.Job]++
		}
	}
	for job := deployment.Fetch; job != ""; job = job.Next() {
		c.cfg.Metrics.QueueDepth.WithLabelValues(string(job)).Set(waiting[job])
	}
}
