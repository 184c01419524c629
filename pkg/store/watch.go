package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	// checkEvery is how often a watch compares what it has heard with what the leader has.
	checkEvery  = 2 * time.Second
	reopenPause = 250 * time.Millisecond
	listTimeout = time.Minute
	unknown     = math.MaxUint64
)

var errBroken = errors.New("the watcher no longer delivers")

// A watch outlasts the client's watchers. One of those is served by any one replica, and falls silent if that lags or dies.
type watch struct {
	rawBucket
	pattern string
	fn      func(rawEntry) error
	// current is called whenever fn has had every write made before a time.
	current func(time.Time) error
	// held returns the keys of the records that fn takes to be there.
	held  func() []string
	heard uint64    // the revision that fn had last
	asOf  time.Time // when it was last current
}

func (b rawBucket) watch(ctx context.Context, pattern string, ready func() error, fn func(rawEntry) error) error {
	w := watch{rawBucket: b, pattern: pattern}
	w.current = func(time.Time) error {
		if ready == nil {
			return nil
		}
		once := ready
		ready = nil
		return once()
	}
	held := map[string]bool{}
	w.held = func() []string { return slices.Collect(maps.Keys(held)) }
	w.fn = func(entry rawEntry) error {
		if entry.Deleted {
			delete(held, entry.Key)
		} else {
			held[entry.Key] = true
		}
		return fn(entry)
	}
	return w.run(ctx)
}

func (w *watch) run(ctx context.Context) error {
	w.asOf = time.Now()
	for {
		err := w.listen(ctx)
		switch {
		case !errors.Is(err, errBroken):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case w.js.Conn().IsClosed():
			return errors.New("the connection to NATS closed")
		}
		if !wait.For(ctx, reopenPause) {
			return ctx.Err()
		}
	}
}

// listen uses one watcher, from where the last left off.
func (w *watch) listen(ctx context.Context) error {
	reconnects := w.js.Conn().Stats().Reconnects
	asked := time.Now()
	due := w.due(ctx, reconnects)
	watcher, stop, err := begin(ctx, w.js.Conn(), func(ctx context.Context) (jetstream.KeyWatcher, error) {
		if w.heard == 0 {
			return w.kv.Watch(ctx, w.pattern)
		}
		return w.kv.Watch(ctx, w.pattern, jetstream.ResumeFromRevision(w.heard+1))
	})
	if errors.Is(err, jetstream.ErrInvalidKey) {
		return err
	} else if err != nil {
		return errBroken
	}
	defer drain(watcher)
	defer stop()
	check := time.NewTimer(checkEvery)
	defer check.Stop()
	filled := false   // the watcher has passed on all that it began with
	before := w.heard // at the last check
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case stored, open := <-watcher.Updates():
			if !open {
				return errBroken
			}
			if stored == nil {
				filled = true
			} else if err := w.pass(stored); err != nil {
				return err
			}
		case <-check.C:
			owed := due
			asked = time.Now()
			due = w.due(ctx, reconnects)
			behind := !filled || owed != unknown && w.heard < min(owed, due)
			if behind && w.heard == before {
				return errBroken
			}
			before = w.heard
			check.Reset(checkEvery)
		}
		if filled && w.heard >= due {
			if err := w.settle(ctx, asked); err != nil {
				return err
			}
		}
	}
}

func (w *watch) pass(stored jetstream.KeyValueEntry) error {
	if stored.Revision() <= w.heard {
		return nil
	}
	w.heard = stored.Revision()
	return w.fn(rawEntry{Key: stored.Key(), Value: stored.Value(), Revision: stored.Revision(), Deleted: stored.Operation() != jetstream.KeyValuePut})
}

// due returns the revision that the watch must hear of to be current, or unknown.
func (w *watch) due(ctx context.Context, reconnects uint64) uint64 {
	conn := w.js.Conn()
	lone := conn.ConnectedClusterName() == ""
	if lone && conn.IsConnected() && conn.Stats().Reconnects == reconnects && !w.lapsed() {
		return 0 // a lone server on an unbroken connection neither lags nor loses a watcher
	}
	ctx, cancel := context.WithTimeout(ctx, bus.TryTimeout)
	defer cancel()
	stream, err := w.stream(ctx)
	if err != nil {
		return unknown
	}
	if stream.CachedInfo().State.LastSeq <= w.heard {
		return 0
	}
	last, err := w.lastIn(ctx, stream, w.pattern)
	if err != nil {
		return unknown
	}
	return last.Sequence
}

// drain frees the client's goroutine, which may be blocked on the channel. A watcher that ended as it began never closes that.
func drain(watcher jetstream.KeyWatcher) {
	for open := true; open; {
		select {
		case _, open = <-watcher.Updates():
		case <-time.After(time.Second):
			return
		}
	}
}

// begin opens what lasts until stop, or the end of ctx. The client has one context for both, so by itself it would wait
// for good on a request that was lost.
func begin[T any](ctx context.Context, conn *nats.Conn, open func(context.Context) (T, error)) (opened T, stop func(), err error) {
	opened, err = bus.Ask(ctx, func(try context.Context) (T, error) {
		if conn.IsReconnecting() { // the client would take the server for an old one, and use a subject that no credential allows
			return opened, nats.ErrConnectionReconnecting
		}
		lasting, cancel := context.WithCancel(ctx)
		spare := context.AfterFunc(try, cancel)
		opened, err := open(lasting)
		if !spare() {
			err = try.Err()
		} else if api, ok := errors.AsType[*nats.APIError](err); ok { // of the client's older API, which serves watchers
			err = &jetstream.APIError{Code: api.Code, ErrorCode: jetstream.ErrorCode(api.ErrorCode), Description: api.Description}
		} else if errors.Is(err, nats.ErrJetStreamNotEnabled) { // its word for no answer
			err = nats.ErrNoResponders
		}
		stop = cancel
		if err != nil {
			cancel()
		}
		return opened, err
	})
	return opened, stop, err
}

func (b rawBucket) list(ctx context.Context, pattern string) ([]rawEntry, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var entries []rawEntry
	seen := map[string]bool{}
	listed := errors.New("listed")
	err := b.watch(ctx, pattern, func() error { return listed }, func(entry rawEntry) error {
		if seen[entry.Key] { // it was written while the list was being read
			entries = slices.DeleteFunc(entries, func(e rawEntry) bool { return e.Key == entry.Key })
		}
		seen[entry.Key] = true
		if !entry.Deleted {
			entries = append(entries, entry)
		}
		return nil
	})
	switch {
	case errors.Is(err, listed):
		return entries, nil
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w: %w", bus.ErrUnavailable, err)
	}
	return nil, err
}
