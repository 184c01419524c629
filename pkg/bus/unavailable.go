package bus

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errCodeNoPeers is JetStream's answer while too few servers of a cluster are up to hold a new stream.
const errCodeNoPeers jetstream.ErrorCode = 10005

// Unavailable reports whether an error of a request to NATS may pass by itself, as while a leader is elected.
func Unavailable(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == http.StatusServiceUnavailable || api.ErrorCode == errCodeNoPeers
	}
	return slices.ContainsFunc([]error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoServers, nats.ErrNoResponders, nats.ErrDisconnected, jetstream.ErrNoStreamResponse,
	}, func(passing error) bool { return errors.Is(err, passing) })
}
