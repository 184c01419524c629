package store_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

// lossy is the way to a real server, on which things get lost.
type lossy struct {
	jetstream.JetStream
	lose atomic.Pointer[func()] // the next acknowledgement, after doing this
	deaf atomic.Bool            // the next watcher hears nothing
}

func (l *lossy) PublishMsg(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := l.JetStream.PublishMsg(ctx, msg, options...)
	if meanwhile := l.lose.Swap(nil); meanwhile != nil {
		(*meanwhile)()
		return nil, nats.ErrTimeout
	}
	return ack, err
}

func (l *lossy) KeyValue(ctx context.Context, name string) (jetstream.KeyValue, error) {
	kv, err := l.JetStream.KeyValue(ctx, name)
	return lossyBucket{kv, l}, err
}

type lossyBucket struct {
	jetstream.KeyValue
	way *lossy
}

func (b lossyBucket) Watch(ctx context.Context, pattern string, options ...jetstream.WatchOpt) (jetstream.KeyWatcher, error) {
	if b.way.deaf.Swap(false) {
		pattern = "nothing"
	}
	return b.KeyValue.Watch(ctx, pattern, options...)
}

func openLossy(t *testing.T) (*lossy, store.Bucket[string]) {
	b := *storetest.New(t).Bus
	l := &lossy{JetStream: b.JS}
	b.JS = l
	s, err := store.Open(t.Context(), &b)
	must(t, err)
	return l, s.Names
}

func TestAnUpdateWhoseAcknowledgementIsLostIsAppliedOnce(t *testing.T) {
	t.Parallel()
	l, names := openLossy(t)
	add := func(text string) error {
		_, err := names.Update(t.Context(), "k", func(s *string) error { *s += text; return nil })
		return err
	}
	must(t, names.Put(t.Context(), "k", ""))
	l.lose.Store(new(func() {}))
	must(t, add("a"))
	l.lose.Store(new(func() { must(t, add("c")) }))
	if err := add("b"); !errors.Is(err, bus.ErrUnavailable) {
		t.Errorf("a write that may have been stored gave %v", err)
	}
	if got, _, err := names.Get(t.Context(), "k"); got != "abc" {
		t.Errorf("stored %q, %v", got, err)
	}
}

func TestAMirrorWhoseWatcherFallsSilentCatchesUp(t *testing.T) {
	t.Parallel()
	l, names := openLossy(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	l.deaf.Store(true)
	mirror := store.NewMirror(names, nil)
	if !mirror.Stale() {
		t.Error("an empty mirror passes for current")
	}
	storetest.Run(t, mirror.Run)
	<-mirror.Ready()
	must(t, l.Conn().ForceReconnect(), names.Put(ctx, "k", "v"), mirror.Sync(ctx))
	if mirror.Peek("k") == nil {
		t.Error("the mirror lacks the write")
	}
}
