package spawner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// trafficEvery is the least time between two writes of a server's traffic.
const trafficEvery = 2 * time.Second

// fences keep each server's processes to the rules in its record, and store where they went.
type fences struct {
	servers *store.Mirror[deployment.Server]
	denied  prometheus.Counter
	waiting chan struct{} // signals that there is traffic to save

	mu       sync.Mutex
	byServer map[string]*egress.Fence
	unsaved  map[string]deployment.Traffic
}

func newFences(servers *store.Mirror[deployment.Server], denied prometheus.Counter) *fences {
	return &fences{
		servers: servers, denied: denied, waiting: make(chan struct{}, 1),
		byServer: map[string]*egress.Fence{}, unsaved: map[string]deployment.Traffic{},
	}
}

// of returns a server's fence, with its newest rules. Those of a launch's own copy of the record may be older.
func (f *fences) of(id string) *egress.Fence {
	f.mu.Lock()
	defer f.mu.Unlock()
	fence := f.byServer[id]
	if fence == nil {
		fence = egress.NewFence(func(destination string, denied bool) { f.note(id, destination, denied) })
		f.byServer[id] = fence
	}
	if entry := f.servers.Peek(id); entry != nil && entry.Value.Removed == nil {
		rules, _ := egress.ParseRules(entry.Value.Egress) // rules that cannot be read allow nothing
		fence.Set(rules)
	} else {
		delete(f.byServer, id) // its processes keep their rules while they end, to close a remote session
	}
	return fence
}

func (f *fences) note(id, destination string, denied bool) {
	once := []deployment.Destination{{Address: destination, Count: 1, Last: time.Now()}}
	if denied {
		f.denied.Inc()
		f.add(id, deployment.Traffic{Denied: once})
	} else {
		f.add(id, deployment.Traffic{Reached: once})
	}
}

func (f *fences) add(id string, more deployment.Traffic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	traffic := f.unsaved[id]
	traffic.Add(more)
	f.unsaved[id] = traffic
	select {
	case f.waiting <- struct{}{}:
	default:
	}
}

// save writes traffic in batches until ctx ends.
func (f *fences) save(ctx context.Context, bucket store.Bucket[deployment.Traffic]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.waiting:
		}
		f.mu.Lock()
		batch := maps.Clone(f.unsaved)
		clear(f.unsaved)
		f.mu.Unlock()
		for id, more := range batch {
			if entry := f.servers.Peek(id); entry == nil || entry.Value.Removed != nil {
				continue
			}
			if err := addTraffic(ctx, bucket, id, more); err != nil {
				f.add(id, more) // for the next batch
			}
		}
		wait.For(ctx, trafficEvery)
	}
}

func addTraffic(ctx context.Context, bucket store.Bucket[deployment.Traffic], id string, more deployment.Traffic) error {
	traffic, revision, err := bucket.Get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	traffic.Add(more)
	_, err = bucket.Swap(ctx, id, traffic, revision)
	return err
}

// policy is where a server's process may connect. Rules that cannot be enforced are not ignored.
func (s *Spawner) policy(server *deployment.Server) (egress.Policy, error) {
	fence := s.fences.of(server.ID)
	if !s.Sandbox.Isolated() && !fence.Rules().Open() {
		return egress.Policy{}, fmt.Errorf("its egress rules cannot be enforced with --no-sandbox; "+
			"drop that flag, or run slipway egress set %s public", server.Name)
	}
	return egress.Policy{Fence: fence}, nil
}
