package spawner

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// mayReap gives the other nodes time to renew their leases too, after NATS or all of them were down.
func (s *Spawner) mayReap(t *term) bool {
	return t.holds() && (s.Alone || time.Since(t.began) > s.lease/3)
}

// reapAll takes their instances from the nodes that are gone. A paused one would otherwise still be sent their calls.
func (s *Spawner) reapAll(ctx context.Context, t *term) {
	byNode := map[string][]*store.Entry[deployment.Instance]{}
	for _, e := range s.records.All() {
		if node := e.Value.Node; node != "" && node != s.node && e.Value.State != deployment.Stranded {
			byNode[node] = append(byNode[node], e)
		}
	}
	for node, entries := range byNode {
		for _, e := range entries {
			if !s.mayReap(t) || !s.Store.Gone(ctx, node) {
				break
			}
			_, _ = s.reap(ctx, e.Value, e.Revision) // another spawner was first, or the next round does it
		}
	}
}

// reap frees an instance whose node is gone, unless its data is there.
func (s *Spawner) reap(ctx context.Context, record deployment.Instance, revision uint64) (deployment.Instance, error) {
	if record.State == deployment.Stranded {
		return record, nil
	}
	next := record.Released()
	if record.Bound() {
		next.Node, next.Data, next.State = record.Node, true, deployment.Stranded
	}
	if _, err := s.Store.Instances.Swap(ctx, record.Key(), next, revision); err != nil {
		return next, err
	}
	if !record.Awake || record.Bound() {
		return next, nil
	}
	notice := fmt.Sprintf("node %s was lost while the instance ran. It was not known to have data, so it starts elsewhere; "+
		"anything that it wrote last is set aside on that node if it returns", record.Node)
	s.Log.Warn(notice, "instance", record.Key())
	log := s.Bus.WriteLog(bus.RunLog(record.Server, record.Member))
	log.Printf("slipway: %s", notice)
	_ = log.Close() // a log is best effort
	return next, nil
}
