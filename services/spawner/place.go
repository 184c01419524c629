package spawner

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// newcomerFor is how long an instance that was just placed is expected to wake.
const newcomerFor = 10 * time.Second

// offer is what a spawner has for a release.
type offer struct {
	Fits bool  `json:"fits"`
	Free int64 `json:"free"`
}

func (o offer) beats(other offer) bool {
	return o.Fits && !other.Fits || o.Fits == other.Fits && o.Free > other.Free
}

// place sees to it that some node holds an instance, or says why none can.
func (s *Spawner) place(ctx context.Context, t *term, key string) error {
	_, err, _ := s.placements.Do(key, func() (any, error) { return nil, s.placeOnce(ctx, t, key) })
	return err
}

func (s *Spawner) placeOnce(ctx context.Context, t *term, key string) error {
	record, revision, err := s.Store.Instances.Get(ctx, key)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound), !t.holds():
		return relay.ErrRefused
	case record.Node == s.node:
		return retried(s.serve(ctx, t, record))
	case record.Node != "":
		if !s.mayReap(t) || !s.Store.Gone(ctx, record.Node) {
			return relay.ErrRefused
		}
		if record, err = s.reap(ctx, record, revision); err != nil {
			return relay.ErrRefused
		}
	}
	id, _, _ := strings.Cut(key, ".")
	server, err := s.servers.Get(ctx, id, 0)
	if err != nil {
		return relay.ErrRefused
	}
	if record.State == deployment.Stranded {
		return errors.New(record.WaysOut(server.Value.Name))
	}
	return retried(s.assign(ctx, &server.Value, key))
}

// retried has the caller ask again after any failure.
func retried(err error) error {
	if err != nil {
		return relay.ErrRefused
	}
	return nil
}

// assign gives an instance to the spawner with the best offer. One at a time, so that each offer counts those before.
func (s *Spawner) assign(ctx context.Context, server *deployment.Server, key string) error {
	s.assigning.Lock()
	defer s.assigning.Unlock()
	if server.Live != nil {
		if run, _ := s.betterPeer(ctx, server.Live.Release.Runtime); run != "" {
			_, err := ask[bool](ctx, s, run, taking, key)
			return err
		}
	}
	return s.take(ctx, key)
}

// betterPeer returns the spawner whose offer is best, and that offer, unless it is this one.
func (s *Spawner) betterPeer(ctx context.Context, needed deployment.Runtime) (run string, best offer) {
	offers := askAll[*offer](ctx, s, offering, needed)
	if len(offers) == 0 {
		return "", best
	}
	toBeat := s.offer(ctx, needed)
	for peer, o := range offers {
		if o != nil && (toBeat == nil || o.beats(*toBeat)) {
			run, best = peer, *o
			toBeat = o
		}
	}
	return run, best
}

// offer is none while the spawner takes no instances. Each that is awake or about to be is given room to grow, so a burst
// is spread before its memory shows.
func (s *Spawner) offer(ctx context.Context, needed deployment.Runtime) *offer {
	if s.currentTerm() == nil {
		return nil
	}
	free, _ := memory()
	for _, i := range s.all() {
		i.mu.Lock()
		if i.current != nil || i.starting != nil || time.Since(i.arrived) < newcomerFor {
			free -= s.Limits.Process.Memory / 4
		}
		i.mu.Unlock()
	}
	return &offer{Fits: s.fits(ctx, needed), Free: free}
}

// fits reports whether this machine can run a release. A remote server has no runtime.
func (s *Spawner) fits(ctx context.Context, needed deployment.Runtime) bool {
	if needed.Name == "" {
		return true
	}
	if needed.Platform != s.Machine {
		return false
	}
	_, err := s.Toolchain.Runtime(ctx, needed.Name, needed.Version)
	return err == nil
}

const thisMachine = runtime.GOOS + "/" + runtime.GOARCH

// betterElsewhere reports whether this node cannot run a release well, and another can.
func (s *Spawner) betterElsewhere(ctx context.Context, needed deployment.Runtime) bool {
	if s.Alone || s.fits(ctx, needed) && !shortOfMemory() {
		return false
	}
	_, best := s.betterPeer(ctx, needed)
	return best.Fits && (!s.fits(ctx, needed) || best.Free > 0)
}

// take makes an instance that no node holds this one's. What it has here from an earlier time is set aside first.
func (s *Spawner) take(ctx context.Context, key string) error {
	s.taking.Lock()
	defer s.taking.Unlock()
	t := s.currentTerm()
	record, revision, err := s.Store.Instances.Get(ctx, key)
	if t == nil || record.Node != "" || s.held(key) != nil || err != nil && !errors.Is(err, store.ErrNotFound) {
		return relay.ErrRefused
	}
	record = record.Released()
	record.Server, record.Member, _ = strings.Cut(key, ".")
	record.Node = s.node
	if err := s.setAside(record.Server, record.Member); err != nil {
		s.Log.Warn("an instance was not taken", "instance", key, "error", err)
		return err
	}
	if _, err := s.Store.Instances.Swap(ctx, key, record, revision); err != nil {
		return err
	}
	err = s.serve(ctx, t, record)
	if i := s.held(key); i != nil {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.arrived = time.Now()
	}
	return err
}

// handOver gives up an instance that has nothing here, if another node suits it better. It is then let go.
func (i *instance) handOver(ctx context.Context, needed deployment.Runtime) bool {
	if !isEmpty(i.data) || !i.betterElsewhere(ctx, needed) {
		return false
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.processes) > 0 || i.record.Bound() || !isEmpty(i.data) {
		return false
	}
	i.cancel()
	i.record = i.record.Released()
	i.queue()
	return true
}
