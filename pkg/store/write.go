package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

const operationHeader = "KV-Operation"

// errCodeBeingWritten is a cluster's refusal of a compare-and-set while another of the same key is on its way.
const errCodeBeingWritten jetstream.ErrorCode = 10164

var validKey = regexp.MustCompile(`^[-/=\w]+(\.[-/=\w]+)*$`)

func deletion() nats.Msg { return nats.Msg{Header: nats.Header{operationHeader: {"DEL"}}} }

// isMarker reports whether a message is what a deleted record leaves, until it is swept.
func isMarker(msg *jetstream.RawStreamMsg) bool { return msg.Header.Get(operationHeader) != "" }

func (b rawBucket) subject(key string) string { return "$KV." + b.kv.Bucket() + "." + key }

// write stores a message once, however often it has to be sent: NATS knows a repeat by its id, and answers it with the
// revision of the first. The client's own KV calls take no id.
func (b rawBucket) write(ctx context.Context, key string, msg nats.Msg, conditions ...jetstream.PublishOpt) (uint64, error) {
	if !validKey.MatchString(key) {
		return 0, jetstream.ErrInvalidKey
	}
	id := rand.Text()
	msg.Subject = b.subject(key)
	conditions = append(conditions, jetstream.WithMsgID(id))
	unanswered := false
	ack, err := bus.Ask(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := b.js.PublishMsg(ctx, &msg, conditions...)
		if bus.Unavailable(err) && !errors.Is(err, jetstream.ErrNoStreamResponse) {
			unanswered = true
		}
		return ack, err
	})
	api, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		return ack.Sequence, nil
	case !refused || api.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence && api.ErrorCode != errCodeBeingWritten:
		return 0, err
	case !unanswered:
		return 0, ErrConflict
	}
	// A lone server looks at the revision before the id, and one that restarts forgets ids, so what came first may be this write.
	if last, err := b.last(ctx, key); err == nil && last.Header.Get(jetstream.MsgIDHeader) == id {
		return last.Sequence, nil
	}
	return 0, fmt.Errorf("%w: it did not say whether it stored a write", bus.ErrUnavailable)
}

func (b rawBucket) stream(ctx context.Context) (jetstream.Stream, error) {
	return bus.Leader(ctx, b.js, "KV_"+b.kv.Bucket())
}

// last returns the latest write to a key, or else the zero message.
func (b rawBucket) last(ctx context.Context, key string) (*jetstream.RawStreamMsg, error) {
	return bus.Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		stream, err := b.stream(ctx)
		if err != nil {
			return nil, err
		}
		return b.lastIn(ctx, stream, key)
	})
}

func (b rawBucket) lastIn(ctx context.Context, stream jetstream.Stream, pattern string) (*jetstream.RawStreamMsg, error) {
	msg, err := stream.GetLastMsgForSubject(ctx, b.subject(pattern))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &jetstream.RawStreamMsg{}, nil
	}
	return msg, err
}
