package bus

import (
	"context"

	"github.com/nats-io/nats.go"
)

const sessionSubject = "session"

// SessionChanged tells the other gateways, and returns once NATS has passed that on.
func (b *Bus) SessionChanged(ctx context.Context, gateway, key string) error {
	if err := b.Conn.PublishRequest(sessionSubject, gateway, []byte(key)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, AckWait)
	defer cancel()
	return b.Conn.FlushWithContext(ctx)
}

// OnSessionChanged calls changed with the key of each session that another gateway changes, until stop.
func (b *Bus) OnSessionChanged(gateway string, changed func(key string)) (stop func(), err error) {
	subscription, err := b.Conn.Subscribe(sessionSubject, func(msg *nats.Msg) {
		if msg.Reply != gateway {
			changed(string(msg.Data))
		}
	})
	return func() { _ = subscription.Unsubscribe() }, err // it fails only on a closed connection
}
