package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	// TryTimeout is how long a request waits for its answer. One that went to a server which then died gets none.
	TryTimeout = 3 * time.Second
	// Patience outlasts two elections.
	Patience = 20 * time.Second
	tryPause = 200 * time.Millisecond
)

// ErrUnavailable means that NATS could not serve for longer than was worth waiting. A write may have been stored all the same.
var ErrUnavailable = errors.New("NATS is unavailable")

// What a cluster answers while it regroups, besides anything with the status 503.
const (
	errCodeNoPeers       jetstream.ErrorCode = 10005
	errCodeNotLeader     jetstream.ErrorCode = 10009
	errCodeStreamOffline jetstream.ErrorCode = 10118
	errCodeQueueOffline  jetstream.ErrorCode = 10119
	errCodeBeingStored   jetstream.ErrorCode = 10158 // a message of the same id
	errCodeTooMany       jetstream.ErrorCode = 10167
)

// Unavailable reports whether an error of a request to NATS may pass by itself, as while a leader is elected.
// That includes a missing stream, bucket or queue: a server that is starting denies those that it has yet to recover.
func Unavailable(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && !errors.Is(err, ErrUnavailable) {
		return api.Code == http.StatusServiceUnavailable || slices.Contains([]jetstream.ErrorCode{
			errCodeNoPeers, errCodeNotLeader, errCodeStreamOffline, errCodeQueueOffline, errCodeBeingStored, errCodeTooMany,
			jetstream.JSErrCodeStreamNotFound, jetstream.JSErrCodeConsumerNotFound,
		}, api.ErrorCode)
	}
	return slices.ContainsFunc([]error{
		ErrUnavailable, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoServers, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrConnectionReconnecting, nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, jetstream.ErrBucketNotFound,
	}, func(passing error) bool { return errors.Is(err, passing) })
}

// Ask repeats a request while NATS is unavailable, until Patience or ctx's deadline runs out, and then gives
// ErrUnavailable. The request must be harmless to repeat.
func Ask[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	began := time.Now()
	for {
		try, cancel := context.WithTimeout(ctx, TryTimeout)
		answer, err := request(try)
		cancel()
		if !Unavailable(err) {
			return answer, err
		}
		wait.For(ctx, tryPause)
		if errors.Is(ctx.Err(), context.Canceled) {
			return answer, ctx.Err()
		}
		if ctx.Err() != nil || time.Since(began) > Patience {
			return answer, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

// Tell is Ask for a request that has no answer.
func Tell(ctx context.Context, request func(context.Context) error) error {
	_, err := Ask(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, request(ctx) })
	return err
}

// Insist repeats what gives ErrUnavailable, until ctx ends.
func Insist(ctx context.Context, do func() error) error {
	for {
		if err := do(); !errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return err
		}
	}
}

// publish stores a message once, however often it has to be sent.
func (b *Bus) publish(ctx context.Context, subject, id string, data []byte) error {
	return Tell(ctx, func(ctx context.Context) error {
		_, err := b.JS.Publish(ctx, subject, data, jetstream.WithMsgID(id))
		return err
	})
}
