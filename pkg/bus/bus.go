// Package bus is how services talk: it knows every NATS subject and stream. Package store knows the buckets.
package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Bus is one service's connection to NATS.
type Bus struct {
	Conn    *nats.Conn
	JS      jetstream.JetStream
	Service Service
}

// Connect dials NATS, for as long as it takes after the first success.
func Connect(urls string, service Service, options ...nats.Option) (*Bus, error) {
	conn, err := nats.Connect(urls, append(options,
		nats.Name(string(service)), nats.CustomInboxPrefix(service.inbox()),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort())...)
	if err != nil {
		return nil, fmt.Errorf("cannot reach NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	return &Bus{Conn: conn, JS: js, Service: service}, err
}

// Replicas is how many copies each stream has.
func (b *Bus) Replicas() int {
	if b.Conn.ConnectedClusterName() == "" {
		return 1
	}
	return 3
}

// Create makes the streams and their queues. Only control may.
func (b *Bus) Create(ctx context.Context) error {
	for _, stream := range []jetstream.StreamConfig{jobStream(), hintStream(), logStream()} {
		stream.Replicas = b.Replicas()
		if _, err := b.JS.CreateOrUpdateStream(ctx, stream); err != nil {
			return err
		}
	}
	return errors.Join(b.createQueues(ctx), b.createHints(ctx))
}

// Close sends what is buffered and disconnects.
func (b *Bus) Close() { b.Conn.Close() }
