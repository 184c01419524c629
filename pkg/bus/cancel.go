package bus

import "github.com/nats-io/nats.go"

const cancelPrefix = "agent.cancel."

// CancelCall tells whichever replica serves an agent's call to end it. The key must be safe in a subject.
func (b *Bus) CancelCall(key string) error { return b.Conn.Publish(cancelPrefix+key, nil) }

// OnCancelCall calls cancel for each CancelCall of a key, until stop.
func (b *Bus) OnCancelCall(key string, cancel func()) (stop func(), err error) {
	subscription, err := b.Conn.Subscribe(cancelPrefix+key, func(*nats.Msg) { cancel() })
	return func() { _ = subscription.Unsubscribe() }, err // it fails only on a closed connection
}
