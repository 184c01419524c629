package relay_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type emitter = func(string) error

// rig is a client and a server that no spawner holds yet.
type rig struct {
	testing.TB
	nats   *bus.Embedded
	bus    *bus.Bus
	client *relay.Client
	server *store.Entry[deployment.Server]
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newRig(t testing.TB) rig {
	r := rig{TB: t, server: &store.Entry[deployment.Server]{Revision: 7}}
	r.server.Value = deployment.Server{ID: "s", Team: "t", Name: "hello", Live: &deployment.Pointer{}}
	var err error
	r.nats, err = bus.Embed(t.TempDir(), slog.New(slog.DiscardHandler))
	r.must(err)
	t.Cleanup(r.nats.Close)
	r.bus = r.connect()
	records, err := store.Open(t.Context(), r.bus)
	r.must(err)
	r.client, err = relay.NewClient(job.Platform{Bus: r.bus, Store: records, Metrics: telemetry.NewMetrics()})
	r.must(err)
	t.Cleanup(r.client.Close)
	return r
}

func (r rig) connect() *bus.Bus {
	b, err := r.nats.Connect(bus.Control)
	r.must(err)
	r.Cleanup(b.Close)
	return b
}

type spawner struct {
	*relay.Listener
	bus *bus.Bus
	sub *nats.Subscription
}

func (r rig) spawner(handle relay.Handler) spawner {
	s := spawner{bus: r.connect()}
	s.Listener = relay.NewListener(s.bus)
	r.Cleanup(s.Close)
	var err error
	s.sub, err = s.Serve("s.m", handle)
	r.must(errors.Join(err, s.bus.Conn.Flush()))
	return s
}

func (r rig) send(ctx context.Context, raw string, emit emitter) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return r.client.Send(ctx, &store.Token{Team: "t", Member: "m"}, r.server, mcp.Client{Connection: "c"}, mcp.Trusted(raw), emit)
}

// start makes a call in the background.
func (r rig) start(ctx context.Context, raw string, emit emitter) <-chan error {
	done := make(chan error, 1)
	go func() { _, err := r.send(ctx, raw, emit); done <- err }()
	return done
}

func (r rig) wantEcho(raw string) {
	r.Helper()
	if got, err := r.send(r.Context(), raw, nil); err != nil || got != raw {
		r.Errorf("sent %d bytes, got %d (%.80s), %v", len(raw), len(got), got, err)
	}
}

func (r rig) wantInterrupted(err error) {
	r.Helper()
	if e, ok := errors.AsType[*mcp.Error](err); !ok || e.Code != mcp.CodeInterrupted {
		r.Errorf("got %v, want to hear that the call may have run", err)
	}
}

// request has no period, so that chunks out of order would show.
func request(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprint(&text, i, strings.Repeat("x", min(size, 1000)))
	}
	return mcp.Request("1", mcp.CallTool, `{"text":"`+text.String()[:size]+`"}`)
}

func echo(_ context.Context, call relay.Call, _ emitter) (string, error) {
	return call.Message.Raw, nil
}

// hang tells of each call, and holds it until its context ends.
func hang(calls chan<- context.Context) relay.Handler {
	return func(ctx context.Context, _ relay.Call, _ emitter) (string, error) {
		calls <- ctx
		<-ctx.Done()
		return "", ctx.Err()
	}
}

func TestMessagesOfAnySizePassEachWay(t *testing.T) {
	r := newRig(t)
	r.spawner(echo)
	for _, size := range []int{0, 1 << 20, 16 << 20} {
		r.wantEcho(request(size))
	}
	for size := 256<<10 - 90; size < 256<<10-60; size++ { // around one full chunk
		r.wantEcho(request(size))
	}
}

func TestSlowCallerHoldsBackOnlyItsOwnCall(t *testing.T) {
	r := newRig(t)
	var emitted atomic.Int32
	r.spawner(func(_ context.Context, call relay.Call, emit emitter) (string, error) {
		for i := 0; call.Message.Method == "flood" && i < 100; i++ {
			if err := emit(fmt.Sprint(i)); err != nil {
				return "", err
			}
			emitted.Add(1)
		}
		return call.Message.Raw, nil
	})
	stalled, resume, next := make(chan struct{}), make(chan struct{}), 0
	done := r.start(t.Context(), mcp.Request("1", "flood", ""), func(message string) error {
		if next == 0 {
			close(stalled)
			<-resume
		}
		if next++; message != fmt.Sprint(next-1) {
			return fmt.Errorf("message %d is %s", next-1, message)
		}
		return nil
	})
	<-stalled
	r.wantEcho(request(4 << 20))
	if n := emitted.Load(); n > 9 {
		t.Errorf("%d messages went to a caller that took one", n)
	}
	close(resume)
	if err := <-done; err != nil || next != 100 {
		t.Errorf("got %d messages, %v", next, err)
	}
}

func TestConcurrentEmitsDoNotMix(t *testing.T) {
	r, large := newRig(t), request(1<<20)
	r.spawner(func(_ context.Context, _ relay.Call, emit emitter) (string, error) {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { _ = emit(large) })
		}
		wg.Wait()
		return "done", nil
	})
	whole := 0
	_, err := r.send(t.Context(), request(0), func(message string) error {
		if message == large {
			whole++
		}
		return nil
	})
	if err != nil || whole != 8 {
		t.Errorf("got %d whole messages, %v", whole, err)
	}
}

func TestCancellationReachesTheHandler(t *testing.T) {
	r, calls := newRig(t), make(chan context.Context, 2)
	r.spawner(hang(calls))
	ctx, cancel := context.WithCancel(t.Context())
	done := r.start(ctx, request(0), nil)
	handling := <-calls
	cancel()
	<-handling.Done()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCallCancelledBeforehandIsNotSent(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	s := r.spawner(func(ctx context.Context, call relay.Call, emit emitter) (string, error) {
		calls.Add(1)
		return echo(ctx, call, emit)
	})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.send(ctx, request(0), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.wantEcho(request(0))
	if s.Close(); calls.Load() != 1 {
		t.Errorf("%d calls ran, want 1", calls.Load())
	}
}

func TestCallerThatCannotTakeRepliesEndsTheCall(t *testing.T) {
	r, ended := newRig(t), make(chan struct{})
	r.spawner(func(_ context.Context, _ relay.Call, emit emitter) (string, error) {
		defer close(ended)
		for {
			if err := emit("more"); err != nil {
				return "", err
			}
		}
	})
	if _, err := r.send(t.Context(), request(0), func(string) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	<-ended
}

func TestRefusedCallIsSentAgain(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	r.spawner(func(_ context.Context, call relay.Call, _ emitter) (string, error) {
		if calls.Add(1) < 3 {
			return "", relay.ErrRefused
		}
		return call.Message.Raw, nil
	})
	r.wantEcho(request(1 << 20))
}

func TestRefusalAfterAReplyIsNotBelieved(t *testing.T) {
	r := newRig(t)
	r.spawner(func(_ context.Context, _ relay.Call, emit emitter) (string, error) {
		return "", errors.Join(emit("progress"), relay.ErrRefused)
	})
	_, err := r.send(t.Context(), request(0), func(string) error { return nil })
	r.wantInterrupted(err)
}

func TestOnlyARequestPlacesAnInstance(t *testing.T) {
	r := newRig(t)
	listener := relay.NewListener(r.bus)
	defer listener.Close()
	var asked atomic.Int32
	_, err := listener.Place(func(instance string) error {
		if asked.Add(1) == 1 {
			return errors.New("no room")
		}
		_, err := listener.Serve(instance, echo)
		return err
	})
	r.must(err)
	if got, err := r.send(t.Context(), mcp.Notification(mcp.ListTools, ""), nil); got != "" || err != nil || asked.Load() != 0 {
		t.Errorf("a notification gave %q, %v, and %d placements", got, err, asked.Load())
	}
	if _, err := r.send(t.Context(), request(0), nil); err == nil || err.Error() != "no room" {
		t.Errorf("got %v, want the spawner's reason", err)
	}
	r.wantEcho(request(4 << 20))
}

func TestCallRunsOnceWhileTwoSpawnersListen(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	count := func(_ context.Context, call relay.Call, _ emitter) (string, error) {
		calls.Add(1)
		return call.Message.Raw, nil
	}
	a, b := r.spawner(count), r.spawner(count)
	for i := range 20 {
		r.wantEcho(request(i % 2 << 20))
	}
	a.Close()
	if b.Close(); calls.Load() != 20 {
		t.Errorf("20 calls ran %d times", calls.Load())
	}
}

func TestResponseOutlivesTheSubscriptionAndTheListener(t *testing.T) {
	r, large := newRig(t), request(16<<20)
	spawners, closed := make(chan spawner, 1), make(chan struct{})
	spawners <- r.spawner(func(ctx context.Context, _ relay.Call, _ emitter) (string, error) {
		s := <-spawners
		err := s.sub.Unsubscribe()
		go func() { s.Close(); s.bus.Close(); close(closed) }()
		<-ctx.Done()
		return large, err
	})
	if got, err := r.send(t.Context(), request(0), nil); got != large {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	<-closed
}

func TestAcceptedCallIsNeverSentAgain(t *testing.T) {
	for name, stop := range map[string]func(spawner){"closed": spawner.Close, "killed": func(s spawner) { s.bus.Close() }} {
		t.Run(name, func(t *testing.T) {
			r, calls := newRig(t), make(chan context.Context, 2)
			first := r.spawner(func(ctx context.Context, call relay.Call, emit emitter) (string, error) {
				_ = emit("started")
				return hang(calls)(ctx, call, emit)
			})
			done := r.start(t.Context(), request(0), func(string) error { return nil })
			<-calls
			r.spawner(hang(calls))
			stop(first)
			r.wantInterrupted(<-done)
			if len(calls) > 0 {
				t.Error("the call went to a second spawner")
			}
		})
	}
}

func TestHandlerEndsWhenItsCallerGoes(t *testing.T) {
	for name, stop := range map[string]func(rig){"closed": func(r rig) { r.client.Close() }, "killed": func(r rig) { r.bus.Close() }} {
		t.Run(name, func(t *testing.T) {
			r, calls := newRig(t), make(chan context.Context, 1)
			r.spawner(hang(calls))
			done := r.start(t.Context(), request(0), nil)
			handling := <-calls
			stop(r)
			<-handling.Done()
			r.client.Close()
			r.wantInterrupted(<-done)
		})
	}
}

func TestHandlersErrorAnswersOnlyARequest(t *testing.T) {
	r := newRig(t)
	r.spawner(func(context.Context, relay.Call, emitter) (string, error) { return "", errors.New("crashed") })
	for raw, want := range map[string]string{
		request(0):              `{"jsonrpc":"2.0","id":1,"error":{"code":-31000,"message":"crashed"}}`,
		mcp.Response("1", "{}"): "",
	} {
		if got, err := r.send(t.Context(), raw, nil); got != want || err != nil {
			t.Errorf("%s gave %s, %v", raw, got, err)
		}
	}
}

func TestAnotherTeamsTokenIsRefused(t *testing.T) {
	r := newRig(t)
	if _, err := r.client.Request(t.Context(), &store.Token{Team: "other"}, r.server, mcp.CallTool, nil); !errors.Is(err, relay.ErrForbidden) {
		t.Errorf("got %v", err)
	}
}
