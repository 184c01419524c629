package relay

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const window = 8 // chunks that may be sent and not yet consumed

var (
	errNotAccepted = errors.New("no spawner accepted the call")
	errClosed      = errors.New("the other end left the call")
	errSilent      = errors.New("the other end fell silent")
	errLost        = errors.New("part of the call was lost in transit")
	errStopping    = errors.New("slipway is stopping")
)

// stream is one end of a call. One goroutine receives on it.
type stream struct {
	conn    *nats.Conn
	subject string // where this end takes frames

	ctx     context.Context // ends, with the cause, when the call is over at this end
	end     context.CancelCauseFunc
	chunks  chan frame
	sending sync.Mutex // keeps a message's chunks together

	mu                 sync.Mutex
	to                 string
	heard              bool          // from the other end, whose own subject is then in to
	sent, acked        uint32        // this end's chunks, and how many of them the other has consumed
	received, consumed uint32        // the other end's chunks
	silence            int           // heartbeats since the last frame
	credit             chan struct{} // made by a sender that has to wait, and closed by the next frame
	buffer             []byte
}

func newStream(ctx context.Context, conn *nats.Conn, subject, to string) *stream {
	s := &stream{conn: conn, subject: subject, to: to, chunks: make(chan frame, window)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s
}

// publish sends a frame with more after its payload. It holds the lock throughout, so frames leave
// in the order of their numbers.
func (s *stream) publish(f frame, more string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.kind == kindBeat && !s.heard {
		return nil // it might reach another spawner, or bounce as if the request had
	}
	f.sent, f.consumed = s.sent, s.consumed
	if f.kind <= kindFinal {
		s.sent++
	}
	s.buffer = slices.Grow(s.buffer[:0], headerSize+len(f.payload)+len(more))
	s.buffer = append(f.appendTo(s.buffer), more...)
	return s.conn.PublishRequest(s.to, s.subject, s.buffer)
}

func (s *stream) signal(kind kind) error { return s.publish(frame{kind: kind}, "") }

// deliver takes what came to the stream's subject. It never blocks, so one call cannot stall another.
func (s *stream) deliver(msg *nats.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, ok := decode(msg.Data)
	bounced := !ok && msg.Header.Get("Status") == "503" // NATS found nobody listening
	switch {
	case s.ctx.Err() != nil:
	case bounced && !s.heard, ok && f.kind == kindRefuse && s.received == 0:
		s.end(errNotAccepted)
	case bounced, ok && f.kind >= kindClose:
		s.end(errClosed)
	case !ok, f.sent != s.received, f.consumed > s.sent, f.kind != kindBeat && len(s.chunks) == window:
		s.end(errLost)
	default:
		s.to, s.heard = msg.Reply, true
		s.silence = 0
		s.acked = max(s.acked, f.consumed)
		if f.kind != kindBeat {
			s.received++
			s.chunks <- f
		}
		if s.credit != nil {
			close(s.credit)
			s.credit = nil
		}
	}
}

// blocked returns nil if a chunk may be sent now, and otherwise a channel that is closed when that may have changed.
func (s *stream) blocked() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent == 0 || s.heard && s.sent-s.acked < window {
		return nil
	}
	s.credit = make(chan struct{})
	return s.credit
}

// send sends head and body as one message, without joining them first. After an error the other end
// cannot have all of it, and the stream has ended.
func (s *stream) send(kind kind, head []byte, body string) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	size := len(head) + len(body)
	if size > maxMessage {
		s.end(nats.ErrMaxPayload)
	}
	for s.ctx.Err() == nil {
		if credit := s.blocked(); credit != nil {
			select {
			case <-credit:
			case <-s.ctx.Done():
			}
			continue
		}
		h := min(len(head), chunkSize)
		b := min(len(body), chunkSize-h)
		if err := s.publish(frame{kind: kind, size: uint32(size), payload: head[:h]}, body[:b]); err != nil {
			s.end(err)
			break
		}
		head, body = head[h:], body[b:]
		if len(head)+len(body) == 0 {
			return nil
		}
	}
	return context.Cause(s.ctx)
}

// receive returns the next whole message, and whether it is the last reply.
func (s *stream) receive() (message string, final bool, err error) {
	f, err := s.next()
	if err != nil {
		return "", false, err
	}
	whole, size := f.payload, int(f.size)
	if len(whole) < size {
		whole = append(make([]byte, 0, size), whole...)
	}
	for len(whole) < size {
		if f, err = s.next(); err != nil {
			return "", false, err
		}
		if int(f.size) != size || len(whole)+len(f.payload) > size {
			return "", false, errLost
		}
		whole = append(whole, f.payload...)
	}
	return mcp.Text(whole), f.kind == kindFinal, nil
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
	// A caller sends no second chunk before it has heard where to.
	owed := s.consumed%(window/2) == 0 || s.consumed == 1 && len(f.payload) < int(f.size)
	s.mu.Unlock()
	if owed {
		_ = s.signal(kindBeat) // the next heartbeat carries the same credit
	}
	return f, nil
}

// beat sends a heartbeat, or ends a call whose other end has missed too many.
func (s *stream) beat() {
	s.mu.Lock()
	s.silence++
	silent := s.silence > maxSilence
	s.mu.Unlock()
	if silent {
		s.end(errSilent)
	} else {
		_ = s.signal(kindBeat) // the other end counts those that it misses
	}
}
