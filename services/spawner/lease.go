package spawner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

var errTwin = errors.New("another spawner runs on a copy of this data folder")

// nodeID is kept beside the instances' data, because it is that data which ties them to a node.
func nodeID(file string) (string, error) {
	id, err := os.ReadFile(file)
	if len(id) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return strings.TrimSpace(string(id)), err
	}
	f, err := os.Create(file)
	if err != nil {
		return "", err
	}
	fresh := deployment.NewID()
	_, err = f.WriteString(fresh + "\n")
	return fresh, errors.Join(err, f.Sync(), f.Close())
}

// term is a time through which the node has held its lease without a break. No instance outlasts it.
type term struct {
	ctx   context.Context
	end   func()
	began time.Time
	until atomic.Pointer[time.Time] // none for a spawner that is alone
}

// holds reads the clocks, since after a pause a call may come before any timer has fired. Only the wall clock runs
// while a machine is suspended.
func (t *term) holds() bool {
	if t.ctx.Err() != nil {
		return false
	}
	until := t.until.Load()
	if until == nil {
		return true
	}
	now := time.Now()
	wall := now.Round(0)
	return now.Before(*until) && wall.Before(*until)
}

// holdLease serves term after term until ctx ends, and then gives the lease up.
func (s *Spawner) holdLease(ctx context.Context) error {
	for ctx.Err() == nil {
		renewed, err := s.awaitLease(ctx)
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		t := &term{began: renewed}
		t.ctx, t.end = context.WithCancel(context.WithoutCancel(ctx)) // the lease is kept while processes stop
		s.extend(t, renewed)
		kept := make(chan struct{})
		go func() {
			defer close(kept)
			s.keep(t, renewed)
		}()
		err = s.serveTerm(ctx, t)
		t.end()
		<-kept
		if err != nil {
			return err
		}
	}
	s.resign(context.WithoutCancel(ctx))
	return nil
}

// awaitLease waits until the node has its lease, and returns since when.
func (s *Spawner) awaitLease(ctx context.Context) (time.Time, error) {
	for tries := 0; ; tries++ {
		asked := time.Now()
		_, err := s.renew(ctx)
		if err == nil || ctx.Err() != nil {
			return asked, err
		}
		if errors.Is(err, errTwin) {
			return asked, fmt.Errorf("%w, as node %s; stop one of them, and give it an empty data folder", err, s.node)
		}
		if tries%50 == 5 {
			s.Log.Warn("waiting for the node's lease", "node", s.node, "error", err)
		}
		wait.For(ctx, s.lease/50)
	}
}

// renew writes the node's record, which tells its runs apart by when they began, and reports whether it was this run's.
func (s *Spawner) renew(ctx context.Context) (unbroken bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(s.lease/5, time.Second))
	defer cancel()
	run, revision, err := s.Store.Nodes.Get(ctx, s.node)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	unbroken = run.Equal(s.began)
	if err == nil && !unbroken && !s.Alone {
		// A run that was killed is not connected. One that is silent may be paused, and keeps its lease.
		if _, err := ask[bool](ctx, s, runOf(s.node, run), alive, true); err == nil {
			return false, errTwin
		} else if !errors.Is(err, nats.ErrNoResponders) {
			return false, fmt.Errorf("an earlier spawner of this data folder still holds it: %w", err)
		}
	}
	_, err = s.Store.Nodes.Swap(ctx, s.node, s.began, revision)
	return unbroken, err
}

// tenure is how long a renewal is relied on. The rest of the lease is for killing processes, and for clocks that differ.
func (s *Spawner) tenure() time.Duration { return s.lease * 4 / 5 }

func (s *Spawner) extend(t *term, renewed time.Time) {
	if !s.Alone {
		t.until.Store(new(renewed.Add(s.tenure())))
	}
}

// keep renews the lease until the term ends, and ends the term if it cannot. A timer does that, since a
// write to a connection that is cut off can block.
func (s *Spawner) keep(t *term, renewed time.Time) {
	lapse := func() {
		if !s.Alone && t.ctx.Err() == nil {
			t.end()
			s.kill(func(folder string) bool { return strings.HasPrefix(folder, s.dataFolder()) })
			s.Log.Warn("the node's lease has lapsed, so its instances are stopped until it is renewed", "node", s.node)
		}
	}
	timer := time.AfterFunc(s.tenure()-time.Since(renewed), lapse)
	defer timer.Stop()
	pause := s.lease / 8
	for wait.For(t.ctx, pause) {
		asked := time.Now()
		unbroken, err := s.renew(t.ctx)
		lost := !t.holds() || errors.Is(err, errTwin) || err == nil && !unbroken
		switch {
		case lost && !s.Alone:
			lapse()
		case err != nil:
			pause = s.lease / 50
		default:
			s.extend(t, asked)
			timer.Reset(s.tenure() - time.Since(asked))
			pause = s.lease / 8
		}
	}
}

// kill ends at once the processes whose /data is one of some folders.
func (s *Spawner) kill(chosen func(folder string) bool) {
	for p, folder := range s.sandboxed.Range {
		if chosen(folder.(string)) {
			p.(*process).abort("its node no longer holds it")
		}
	}
}

// resign spares other spawners the wait for the lease to expire, which it does if this fails.
func (s *Spawner) resign(ctx context.Context) {
	if run, revision, err := s.Store.Nodes.Get(ctx, s.node); err == nil && run.Equal(s.began) {
		_ = s.Store.Nodes.DeleteAt(ctx, s.node, revision)
	}
}
