package control

import "github.com/slipway-mcp/slipway/pkg/deployment"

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
