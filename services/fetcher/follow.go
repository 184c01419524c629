package fetcher

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// maxPolls is how many polls run at once. Few, so that the limit is known before much of it is spent.
const maxPolls = 4

// A follower keeps Heads current. It runs a track for each ref that servers follow.
type follower struct {
	Config
	links   *links
	polls   chan struct{} // has an element for each poll under way
	running sync.WaitGroup

	mu      sync.Mutex
	servers map[string]following
	tracks  map[target]*track
}

// A target is what is followed. An empty ref is the default branch, whichever that is.
type target struct {
	team       string // since each reads GitHub by its own links
	repository int64
	ref        string
}

// following is how one server follows a target.
type following struct {
	target
	mode deployment.AutoDeploy
	// asked is false for a server that follows only because the repository is the team's own.
	asked bool
}

// followingOf returns what a server follows, if anything.
func followingOf(s deployment.Server) (following, bool) {
	f := following{
		target: target{team: s.Team, repository: s.Origin.ID},
		mode:   s.Follows(),
		asked:  s.AutoDeploy != "",
	}
	if f.mode == deployment.Off || s.Source.Tree != "" {
		return following{}, false
	}
	if s.Source.Ref == "" || s.Source.Ref == "HEAD" {
		return f, true
	}
	// Until another ref has been resolved, the origin still tells of the one before.
	if !slices.Contains(candidates(s.Source.Ref, ""), s.Origin.Ref) {
		return following{}, false
	}
	f.ref = s.Origin.Ref
	return f, true
}

// follow keeps heads current until ctx ends.
func (f *Fetcher) follow(ctx context.Context) error {
	w := &follower{
		Config:  f.cfg,
		links:   f.links,
		polls:   make(chan struct{}, maxPolls),
		servers: map[string]following{},
		tracks:  map[target]*track{},
	}
	defer w.running.Wait()
	group, ctx := errgroup.WithContext(ctx)
	// Hints wait until every server is on its track, or they would be taken to concern nobody.
	ready := func() error {
		group.Go(func() error { return w.takeHints(ctx) })
		return nil
	}
	group.Go(func() error {
		return w.Store.Servers.Watch(ctx, ">", ready, func(e store.Entry[deployment.Server]) error {
			w.learn(ctx, e.Key, e.Value)
			return nil
		})
	})
	// Control deletes a head that it takes for stale, and the delivery behind it will not come again.
	group.Go(func() error {
		return w.Store.Heads.Watch(ctx, ">", nil, func(e store.Entry[deployment.Head]) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			if f, follows := w.servers[e.Key]; follows && e.Deleted {
				w.tracks[f.target].lookSoon()
			}
			return nil
		})
	})
	return group.Wait()
}

// learn puts a server on the track that it follows, if any. Control deletes the heads that are left behind.
func (w *follower) learn(ctx context.Context, id string, server deployment.Server) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.servers[id]
	now, follows := followingOf(server)
	if now == before {
		return
	}
	delete(w.servers, id)
	if follows {
		w.servers[id] = now
		if w.tracks[now.target] == nil {
			w.tracks[now.target] = w.startTrack(ctx, now.target, server.Origin)
		}
		w.tracks[now.target].lookSoon()
	}
	if t := w.tracks[before.target]; t != nil && len(w.serversOn(before.target)) == 0 {
		t.stop()
		delete(w.tracks, before.target)
	}
}

// serversOn returns the servers that follow a target. The caller holds the lock.
func (w *follower) serversOn(t target) map[string]following {
	servers := map[string]following{}
	for id, f := range w.servers {
		if f.target == t {
			servers[id] = f
		}
	}
	return servers
}

func (w *follower) followed(server string) (following, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f, ok := w.servers[server]
	return f, ok
}

func (w *follower) takeHints(ctx context.Context) error {
	queue, err := w.Bus.Hints(ctx)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		msg, err := queue.Next(jetstream.FetchContext(ctx))
		switch {
		case err == nil:
			w.running.Go(func() { w.takeHint(ctx, msg) })
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case !errors.Is(err, nats.ErrTimeout):
			wait.For(ctx, firstRetry) // NATS is regrouping; a hint that was lost on its way comes again
		}
	}
	return ctx.Err()
}

// takeHint acknowledges a hint once every head that it may concern is written. If the answer to
// NATS is lost, the hint comes again.
func (w *follower) takeHint(ctx context.Context, msg jetstream.Msg) {
	var hint bus.Hint
	meta, err := msg.Metadata()
	if err != nil || json.Unmarshal(msg.Data(), &hint) != nil {
		_ = msg.Term()
		return
	}
	holding, release := context.WithCancel(ctx)
	go bus.Hold(holding, msg)
	err = w.tellTracks(hint)
	release()
	if err != nil || ctx.Err() != nil {
		_ = msg.NakWithDelay(time.Second << min(meta.NumDelivered-1, 8))
		return
	}
	_ = msg.Ack()
}

// tellTracks returns once each track of the hint's repository has acted on it. A hint with none is for all.
func (w *follower) tellTracks(hint bus.Hint) error {
	var looks errgroup.Group
	w.mu.Lock()
	for _, t := range w.tracks {
		if hint.Repository == 0 || hint.Repository == t.repository {
			looks.Go(func() error { return t.tell(hint) })
		}
	}
	w.mu.Unlock()
	return looks.Wait()
}
