package store_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

// sweep sweeps as if some time had passed, and returns how many messages a stream then has.
func sweep(t *testing.T, p job.Platform, after time.Duration, name string) uint64 {
	t.Helper()
	must(t, p.Store.Sweep(t.Context(), p.Bus, time.Now().Add(after)))
	stream, err := p.Bus.JS.Stream(t.Context(), name)
	must(t, err)
	return stream.CachedInfo().State.Msgs
}

func TestSweepTakesOldChunksThatNoBlobNames(t *testing.T) {
	p, ctx := storetest.New(t), t.Context()
	must(t, p.Store.Blobs.Delete(ctx, put(t, p, []byte("deleted"))))
	for range 3 { // all that a killed writer leaves
		_, err := p.Bus.JS.Publish(ctx, "$O.blobs.C.interrupted", []byte("chunk"))
		must(t, err)
	}
	name := put(t, p, []byte("kept"))
	if n := sweep(t, p, 59*time.Minute, "OBJ_blobs"); n != 6 {
		t.Errorf("an early sweep left %d messages of 6", n)
	}
	if n := sweep(t, p, 61*time.Minute, "OBJ_blobs"); n != 2 {
		t.Errorf("%d messages are left for a blob of one chunk", n)
	}
	var got bytes.Buffer
	if err := p.Store.Blobs.Get(ctx, name, func(r io.Reader) error { _, err := got.ReadFrom(r); return err }); err != nil || got.String() != "kept" {
		t.Errorf("read %q, %v", &got, err)
	}
}

func TestDeletedRecordsLeaveNothingBehind(t *testing.T) {
	p, ctx := storetest.New(t), t.Context()
	names := p.Store.Names
	mirror := store.NewMirror(names, nil)
	storetest.Run(t, mirror.Run)
	must(t, names.Put(ctx, "a.kept", "v"))
	for _, key := range []string{"a.1", "b.1", "c"} {
		must(t, names.Put(ctx, key, "v"), mirror.Sync(ctx), names.Delete(ctx, key), mirror.Sync(ctx))
	}
	mirror.Learn(store.Entry[string]{Key: "a.1", Value: "v", Revision: 2})
	if under := mirror.Under("a"); mirror.Size() != 2 || len(under) != 1 || under[0].Key != "a.kept" {
		t.Errorf("the mirror keeps %d things for one record and its owner, and has %v", mirror.Size(), under)
	}
	if early, late := sweep(t, p, 59*time.Minute, "KV_names"), sweep(t, p, 61*time.Minute, "KV_names"); early != 4 || late != 2 {
		t.Errorf("sweeps left %d and %d messages; want all 4, then the record and the newest marker", early, late)
	}
	fresh := store.NewMirror(names, nil)
	storetest.Run(t, fresh.Run)
	soon, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	must(t, fresh.Sync(soon))
}

func TestEndedSessionsAreSweptLongBeforeTheyExpire(t *testing.T) {
	p, ctx := storetest.New(t), t.Context()
	sessions := p.Store.Sessions
	must(t, sessions.Put(ctx, "ann.ended", store.Session{}), sessions.Delete(ctx, "ann.ended"), sessions.Put(ctx, "ann.open", store.Session{}))
	if n := sweep(t, p, 61*time.Minute, "KV_sessions"); n != 1 {
		t.Errorf("%d messages are left for one session", n)
	}
}

// meddling does something before each write, and before each purge.
type meddling struct {
	jetstream.JetStream
	beforeWrite, beforePurge func()
}

func (m meddling) PublishMsg(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	m.beforeWrite()
	return m.JetStream.PublishMsg(ctx, msg, options...)
}

func (m meddling) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := m.JetStream.Stream(ctx, name)
	return meddledStream{stream, m.beforePurge}, err
}

type meddledStream struct {
	jetstream.Stream
	beforePurge func()
}

func (s meddledStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	s.beforePurge()
	return s.Stream.Purge(ctx, options...)
}

func TestAKeyIsClaimedAgainAsItsMarkerIsSwept(t *testing.T) {
	p, ctx := storetest.New(t), t.Context()
	names, writes, b := p.Store.Names, -1, *p.Bus // opening writes once
	b.JS = meddling{
		JetStream: p.Bus.JS,
		beforeWrite: func() {
			if writes++; writes == 2 { // the one that expects the marker
				sweep(t, p, 2*time.Hour, "KV_names")
			}
		},
		beforePurge: func() { must(t, names.Put(ctx, "k", "meanwhile")) },
	}
	meddled, err := store.Open(ctx, &b)
	must(t, err, names.Delete(ctx, "k"), names.Put(ctx, "newest", ""))
	if _, err := meddled.Names.Swap(ctx, "k", "claimed", 0); err != nil || writes != 3 {
		t.Errorf("claiming took %d writes, and gave %v", writes, err)
	}
	must(t, names.Delete(ctx, "k"), names.Put(ctx, "newest", ""), meddled.Sweep(ctx, &b, time.Now().Add(2*time.Hour)))
	if got, _, err := names.Get(ctx, "k"); got != "meanwhile" {
		t.Errorf("the sweep left %q, %v", got, err)
	}
}

// cable is a way to the server that can be cut.
type cable struct {
	nats.InProcessConnProvider
	cut atomic.Bool
}

func (c *cable) InProcessConn() (net.Conn, error) {
	if c.cut.Load() {
		return nil, net.ErrClosed
	}
	return c.InProcessConnProvider.InProcessConn()
}

func TestThoseCutOffHearOfADeletionWhoseMarkerWasSwept(t *testing.T) {
	t.Parallel()
	p := storetest.New(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	way := &cable{InProcessConnProvider: p.Bus.Conn.Opts.InProcessServer}
	b, err := bus.Connect("", bus.Gateway, nats.InProcessServer(way))
	must(t, err)
	t.Cleanup(b.Close)
	far, err := store.Open(ctx, b)
	must(t, err, p.Store.Names.Put(ctx, "revoked", "v"), p.Store.Names.Put(ctx, "kept", "v"))
	names := far.Names.TrustingFor(100 * time.Millisecond) // less than the wait before a reconnection
	mirror, watching, deleted := store.NewMirror(names, nil), make(chan struct{}), make(chan string, 1)
	storetest.Run(t, mirror.Run)
	go func() {
		defer close(deleted)
		_ = names.Watch(ctx, ">", func() error { close(watching); return nil }, func(e store.Entry[string]) error {
			if e.Deleted {
				deleted <- e.Key
				return io.EOF
			}
			return nil
		})
	}()
	<-mirror.Ready()
	<-watching

	way.cut.Store(true)
	must(t, b.Conn.ForceReconnect(), p.Store.Names.Delete(ctx, "revoked"), p.Store.Names.Put(ctx, "newest", "v"))
	if n := sweep(t, p, 2*time.Hour, "KV_names"); n != 2 {
		t.Fatalf("%d messages are left", n)
	}
	way.cut.Store(false)
	must(t, mirror.Sync(ctx))
	if mirror.Peek("revoked") != nil || len(mirror.All()) != 2 {
		t.Errorf("the mirror has %v among %d", mirror.Peek("revoked"), len(mirror.All()))
	}
	if key := <-deleted; key != "revoked" {
		t.Errorf("the watch heard of the deletion of %q", key)
	}
}
