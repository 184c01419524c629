package relay

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// ErrRefused is a handler's promise that it did nothing with a call, which is then sent again.
var ErrRefused = errors.New("this spawner is not taking the call")

// Call is one message from a client.
type Call struct {
	Client mcp.Client `json:"client"`
	// Revision is that of the server's record as the caller knows it. The spawner acts on none older.
	Revision uint64      `json:"revision"`
	Message  mcp.Message `json:"-"`
}

// Handler answers a call. It passes emit whatever comes before the response, and returns the
// response, or nothing if none is due or the catalog has it. ctx ends when the caller leaves.
type Handler func(ctx context.Context, call Call, emit func(string) error) (string, error)

// Listener is a spawner's end of the relay.
type Listener struct {
	conn  *nats.Conn
	table *table
}

// NewListener returns a listener, to be closed.
func NewListener(b *bus.Bus) *Listener { return &Listener{conn: b.Conn, table: newTable()} }

// Close stops the heartbeats.
func (l *Listener) Close() { close(l.table.closed) }

// Place has a spawner take hold of the instances that callers find nobody holding. An error is final
// and goes to the user, except ErrRefused.
func (l *Listener) Place(hold func(instance string) error) (*nats.Subscription, error) {
	return l.conn.QueueSubscribe(bus.PlaceSubject, "spawners", func(msg *nats.Msg) {
		var reason []byte
		if err := hold(string(msg.Data)); err != nil && !errors.Is(err, ErrRefused) {
			reason = []byte(err.Error())
		}
		_ = msg.Respond(reason) // the caller asks again if it hears nothing
	})
}

// Serve passes each call of an instance to handle, on a goroutine of its own.
func (l *Listener) Serve(instance string, handle Handler) (*nats.Subscription, error) {
	return subscribe(l.conn, bus.CallSubject(instance), func(msg *nats.Msg) {
		f, ok := decode(msg.Data)
		if !ok {
			return
		}
		at := address{caller: msg.Reply[:strings.LastIndexByte(msg.Reply, '.')+1], call: f.call}
		s := l.table.get(at)
		switch {
		case s != nil:
			s.deliver(f)
		case f.kind == kindChunk && f.sent == 0:
			s = newStream(context.Background(), l.conn, f.call, at.caller+"frames")
			l.table.add(at, s)
			s.deliver(f)
			go func() { l.table.remove(at, s, answer(s, handle) == nil) }()
		case f.kind != kindClose:
			_ = l.conn.Publish(at.caller+"frames", frame{kind: kindClose, call: f.call}.encode())
		}
	})
}

func answer(s *stream, handle Handler) error {
	request, _, err := s.receive()
	if err != nil {
		return err
	}
	var call Call
	header, message, _ := strings.Cut(request, "\n")
	if err := json.Unmarshal(mcp.Bytes(header), &call); err != nil {
		return err
	}
	call.Message = mcp.Trusted(message)
	response, err := handle(s.ctx, call, func(message string) error { return s.send(kindChunk, message) })
	if errors.Is(err, ErrRefused) {
		return s.publish(kindRefuse, 0, nil)
	}
	if err != nil {
		response = mcp.Failure(call.Message.ID, err)
	}
	return s.send(kindFinal, response)
}

// subscribe lifts the client's limit on pending messages: each call's window bounds them already.
func subscribe(conn *nats.Conn, subject string, handle nats.MsgHandler) (*nats.Subscription, error) {
	sub, err := conn.Subscribe(subject, handle)
	if err != nil {
		return nil, err
	}
	return sub, sub.SetPendingLimits(-1, -1)
}
