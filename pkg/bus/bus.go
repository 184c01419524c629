// Package bus is how services talk: it knows every NATS subject and stream. Package store knows the buckets.
package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Bus is one service's connection to NATS.
type Bus struct {
	Conn  *nats.Conn
	JS    jetstream.JetStream
	jobs  jetstream.Stream
	logs  jetstream.Stream
	hints jetstream.Stream
}

// Connect dials NATS, for as long as it takes after the first success, and creates missing streams.
func Connect(ctx context.Context, url string, options ...nats.Option) (*Bus, error) {
	conn, err := nats.Connect(url, append(options, nats.MaxReconnects(-1))...)
	if err != nil {
		return nil, fmt.Errorf("cannot reach NATS: %w", err)
	}
	b := &Bus{Conn: conn}
	if err := b.openStreams(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot use JetStream: %w", err)
	}
	return b, nil
}

func (b *Bus) openStreams(ctx context.Context) (err error) {
	if b.JS, err = jetstream.New(b.Conn); err != nil {
		return err
	}
	if b.jobs, err = b.JS.CreateOrUpdateStream(ctx, jobStream()); err != nil {
		return err
	}
	if b.hints, err = b.JS.CreateOrUpdateStream(ctx, hintStream()); err != nil {
		return err
	}
	b.logs, err = b.JS.CreateOrUpdateStream(ctx, logStream())
	return err
}

// Close sends what is buffered and disconnects.
func (b *Bus) Close() { b.Conn.Close() }

// CallSubject is where the spawner that holds an instance takes its calls.
func CallSubject(instance string) string { return "call." + instance }

// ReplySubject is the prefix under which one caller takes the frames of its calls.
func ReplySubject(caller string) string { return "reply." + caller }

// PlaceSubject is where spawners are asked, by an instance's key, to take hold of it.
const PlaceSubject = "place"
