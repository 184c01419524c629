package relay

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	beatEvery  = 2 * time.Second
	maxSilence = 7 // heartbeats
)

// table holds the open calls at one end, passes them their frames, and keeps their hearts beating.
type table struct {
	conn  *nats.Conn
	inbox string // begins the subject of each stream
	sub   *nats.Subscription
	stop  func()
	open  sync.WaitGroup

	mu      sync.Mutex
	streams map[string]*stream // by subject
	sealed  bool
}

// newTable returns a table, to be closed even after an error.
func newTable(conn *nats.Conn) (t *table, err error) {
	ctx, stop := context.WithCancel(context.Background())
	t = &table{conn: conn, inbox: bus.ReplySubject(rand.Text()) + ".", stop: stop, streams: map[string]*stream{}}
	go t.beat(ctx)
	t.sub, err = subscribe(conn, t.inbox+">", "", func(msg *nats.Msg) {
		if s := t.get(msg.Subject); s != nil {
			s.deliver(msg)
		} else if f, ok := decode(msg.Data); ok && f.kind < kindClose {
			_ = msg.Respond(frame{kind: kindClose}.appendTo(nil)) // if this is lost, the silence says the same
		}
	})
	return t, err
}

// subscribe lifts the client's limit on pending messages: each call's window bounds them already.
func subscribe(conn *nats.Conn, subject, queue string, handle nats.MsgHandler) (*nats.Subscription, error) {
	sub, err := conn.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return nil, err
	}
	return sub, sub.SetPendingLimits(-1, -1)
}

// add opens a stream, or returns nil if the table takes no more.
func (t *table) add(ctx context.Context, subject, to string) *stream {
	s := newStream(ctx, t.conn, subject, to)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sealed {
		s.end(errStopping)
		return nil
	}
	t.streams[subject] = s
	t.open.Add(1)
	return s
}

func (t *table) get(subject string) *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.streams[subject]
}

func (t *table) all() []*stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.streams))
}

// remove ends a call here, and unless it ran to its last reply, tells the other end.
func (t *table) remove(s *stream, finished bool) {
	defer t.open.Done()
	t.mu.Lock()
	delete(t.streams, s.subject)
	t.mu.Unlock()
	s.end(errClosed)
	if !finished {
		_ = s.signal(kindClose) // if this is lost, the silence says the same
	}
}

// close takes no more calls, and ends those that have not ended by themselves within grace.
func (t *table) close(grace time.Duration) {
	t.mu.Lock()
	t.sealed = true
	t.mu.Unlock()
	emptied := make(chan struct{})
	go func() { t.open.Wait(); close(emptied) }()
	select {
	case <-emptied:
	case <-time.After(grace):
	}
	for _, s := range t.all() {
		s.end(errStopping)
	}
	t.stop()
	_ = t.sub.Unsubscribe() // fails only if the connection has closed already
}

func (t *table) beat(ctx context.Context) {
	for range wait.Every(ctx, beatEvery) {
		for _, s := range t.all() {
			s.beat()
		}
	}
}
