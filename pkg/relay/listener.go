package relay

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// closeGrace is how long a closing listener waits for callers to take their responses.
const closeGrace = 5 * time.Second

// ErrRefused is a handler's promise that it did nothing with a call, which is then sent again.
var ErrRefused = errors.New("this spawner is not taking the call")

// Call is one message from a client.
type Call struct {
	Client mcp.Client
	// Revision is that of the server's record as the caller knows it. The spawner acts on none older.
	Revision uint64
	Message  mcp.Message
}

// Handler answers a call. It passes emit whatever comes before the response, and returns the
// response, or nothing if none is due or the catalog has it. ctx ends when the caller leaves.
type Handler func(ctx context.Context, call Call, emit func(string) error) (string, error)

// Listener is a spawner's end of the relay.
type Listener struct {
	table *table
	err   error           // of subscribing, which Serve reports
	open  context.Context // ends with Close
	shut  func()
}

// NewListener returns a listener, to be closed.
func NewListener(b *bus.Bus) *Listener {
	table, err := newTable(b.Conn)
	open, shut := context.WithCancel(context.Background())
	return &Listener{table: table, err: err, open: open, shut: shut}
}

// Close refuses new calls, ends the context of each handler, and lets responses arrive.
func (l *Listener) Close() {
	l.shut()
	l.table.close(closeGrace)
}

// Place has a spawner take hold of the instances that callers find nobody holding. An error is final
// and goes to the user, except ErrRefused.
func (l *Listener) Place(hold func(instance string) error) (*nats.Subscription, error) {
	return l.table.conn.QueueSubscribe(bus.PlaceSubject, "spawners", func(msg *nats.Msg) {
		go func() {
			var reason []byte
			if err := hold(string(msg.Data)); err != nil && !errors.Is(err, ErrRefused) {
				reason = []byte(err.Error())
			}
			_ = msg.Respond(reason) // the caller asks again if it hears nothing
		}()
	})
}

// Serve passes each call to an instance's address to handle, on a goroutine of its own. Calls under way outlive
// the subscription. End it with Drain: Unsubscribe drops calls that have just arrived.
func (l *Listener) Serve(address string, handle Handler) (*nats.Subscription, error) {
	if l.err != nil {
		return nil, l.err
	}
	// Should two spawners ever listen, the queue gives a call to only one.
	return subscribe(l.table.conn, bus.CallSubject(address), "spawners", func(msg *nats.Msg) {
		subject := l.table.inbox + msg.Reply
		if s := l.table.get(subject); s != nil { // a caller that leaves before it has heard from this end
			s.deliver(msg)
			return
		}
		if f, ok := decode(msg.Data); !ok || f.kind != kindChunk || f.sent != 0 || msg.Reply == "" {
			return
		}
		s := l.table.add(context.Background(), subject, msg.Reply)
		if s == nil {
			_ = msg.Respond(frame{kind: kindRefuse}.appendTo(nil)) // if this is lost, the caller gives up
			return
		}
		s.deliver(msg)
		go func() {
			err := l.answer(s, handle)
			l.table.remove(s, err == nil)
		}()
	})
}

// answer sees a call through. After an error the caller has not had its last reply.
func (l *Listener) answer(s *stream, handle Handler) error {
	request, _, err := s.receive()
	if err != nil {
		return err
	}
	call, ok := decodeCall(request)
	if !ok {
		return errLost
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	response, err := handle(ctx, call, func(message string) error { return s.send(kindChunk, nil, message) })
	switch {
	case errors.Is(err, ErrRefused):
		return s.signal(kindRefuse)
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return err // a plain failure would say that the call was not run
	case err != nil && call.Message.IsRequest():
		response = mcp.Failure(call.Message.ID, err)
	}
	return s.send(kindFinal, nil, response)
}
