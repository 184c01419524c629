// Package relay carries calls over core NATS, from a gateway or control to the spawner that holds an
// instance. A call is one request and then any number of replies, in ordered frames with chunking,
// back-pressure, heartbeats and cancellation. It is retried only when it provably was not accepted.
package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	chunkSize = 256 << 10
	window    = 8 // chunks that may be sent and not yet consumed
	// maxMessage guards against a broken peer; the limit that users meet is lower.
	maxMessage = 1 << 30
)

type kind byte

const (
	kindChunk  kind = iota // part of a message
	kindFinal              // part of the last reply
	kindBeat               // a sign of life, and credit for more chunks
	kindClose              // the sender has left the call
	kindRefuse             // the call was not accepted
)

// frame is one NATS message.
type frame struct {
	kind     kind
	call     uint64
	sent     uint32 // chunks that the sender sent before this frame
	consumed uint32 // chunks that the sender has consumed
	size     uint32 // of the whole message that a chunk is part of
	payload  []byte
}

const headerSize = 1 + 8 + 4 + 4 + 4

func (f frame) encode() []byte {
	b := append(make([]byte, 0, headerSize+len(f.payload)), byte(f.kind))
	b = binary.BigEndian.AppendUint64(b, f.call)
	for _, n := range [...]uint32{f.sent, f.consumed, f.size} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return append(b, f.payload...)
}

func decode(b []byte) (frame, bool) {
	if len(b) < headerSize {
		return frame{}, false
	}
	f := frame{
		kind:     kind(b[0]),
		call:     binary.BigEndian.Uint64(b[1:]),
		sent:     binary.BigEndian.Uint32(b[9:]),
		consumed: binary.BigEndian.Uint32(b[13:]),
		size:     binary.BigEndian.Uint32(b[17:]),
		payload:  b[headerSize:],
	}
	return f, f.kind <= kindRefuse && f.size <= maxMessage && len(f.payload) <= int(f.size)
}

var (
	errNotAccepted = errors.New("no spawner accepted the call")
	errClosed      = errors.New("the other end left the call")
	errSilent      = errors.New("the other end fell silent")
	errLost        = errors.New("part of the call was lost in transit")
)

// stream is one end of a call. One goroutine sends and receives on it.
type stream struct {
	conn *nats.Conn
	call uint64
	to   string
	// A caller names its subject in each frame, and marks that of the first so as to know it if it bounces.
	firstReply, reply string

	ctx    context.Context // ends, with the cause, when the call is over at this end
	end    context.CancelCauseFunc
	chunks chan frame
	credit chan struct{}

	mu                              sync.Mutex
	sent, acked, received, consumed uint32
	silence                         int // heartbeats since the last frame
}

func newStream(ctx context.Context, conn *nats.Conn, call uint64, to string) *stream {
	s := &stream{conn: conn, call: call, to: to, chunks: make(chan frame, window), credit: make(chan struct{}, 1)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s
}

// publish holds the lock throughout, so frames leave in the order of their numbers.
func (s *stream) publish(kind kind, size int, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := frame{kind: kind, call: s.call, sent: s.sent, consumed: s.consumed, size: uint32(size), payload: payload} //nolint:gosec // at most maxMessage
	reply := s.reply
	if kind <= kindFinal {
		if s.sent++; s.sent == 1 {
			reply = s.firstReply
		}
	}
	return s.conn.PublishRequest(s.to, reply, f.encode())
}

// deliver takes a frame from the other end. It never blocks, so one call cannot stall another.
func (s *stream) deliver(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.silence, s.acked = 0, max(s.acked, f.consumed)
	switch {
	case f.kind == kindRefuse:
		s.end(errNotAccepted)
	case f.kind == kindClose:
		s.end(errClosed)
	case f.sent != s.received || f.kind != kindBeat && len(s.chunks) == window:
		s.end(errLost)
	case f.kind != kindBeat:
		s.received++
		s.chunks <- f
	}
	select {
	case s.credit <- struct{}{}:
	default:
	}
}

func (s *stream) hasCredit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent-s.acked < window
}

func (s *stream) send(kind kind, message string) error {
	for rest, first := mcp.Bytes(message), true; first || len(rest) > 0; first = false {
		for !s.hasCredit() {
			select {
			case <-s.credit:
			case <-s.ctx.Done():
				return context.Cause(s.ctx)
			}
		}
		n := min(len(rest), chunkSize)
		if err := s.publish(kind, len(message), rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func (s *stream) receive() (message string, final bool, err error) {
	var whole []byte
	for {
		f, err := s.next()
		if err != nil {
			return "", false, err
		}
		if whole == nil && len(f.payload) == int(f.size) {
			return mcp.Text(f.payload), f.kind == kindFinal, nil
		}
		if whole == nil {
			whole = make([]byte, 0, f.size)
		}
		if whole = append(whole, f.payload...); len(whole) >= int(f.size) {
			return mcp.Text(whole), f.kind == kindFinal, nil
		}
	}
}

// next prefers a chunk that has arrived to the news that the other end has left.
func (s *stream) next() (f frame, err error) {
	select {
	case f = <-s.chunks:
	case <-s.ctx.Done():
		if len(s.chunks) == 0 {
			return f, context.Cause(s.ctx)
		}
		f = <-s.chunks
	}
	s.mu.Lock()
	s.consumed++
	owed := s.consumed%(window/2) == 0
	s.mu.Unlock()
	if owed {
		err = s.publish(kindBeat, 0, nil)
	}
	return f, err
}
