package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// rawBucket is all of a Bucket that does not depend on its type. Go compiles a generic type's methods again for each
// type of record in each package that uses a Store, so Bucket has as little as it can.
type rawBucket struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
	// trustFor is the constant, but in tests.
	trustFor time.Duration
}

func (*rawBucket) prefixes() (stream, subject string) { return "KV_", "$KV." }

func (*rawBucket) create(ctx context.Context, on *bus.Bus, name string, ttl time.Duration) error {
	_, err := on.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, TTL: ttl, Replicas: on.Replicas()})
	return err
}

func (b *rawBucket) open(ctx context.Context, js jetstream.JetStream, name string) (err error) {
	b.js, b.trustFor = js, trustFor
	b.kv, err = js.KeyValue(ctx, name)
	return err
}

func (b rawBucket) get(ctx context.Context, key string, into any) (revision uint64, err error) {
	stored, err := bus.Ask(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return b.kv.Get(ctx, key) })
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return 0, ErrNotFound
	}
	if err != nil {
		return 0, err
	}
	return stored.Revision(), json.Unmarshal(stored.Value(), into)
}

func (b rawBucket) put(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = b.write(ctx, key, nats.Msg{Data: data})
	}
	return err
}

func (b rawBucket) swap(ctx context.Context, key string, value any, revision uint64) (uint64, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	if revision == 0 {
		return b.insert(ctx, key, data)
	}
	return b.write(ctx, key, nats.Msg{Data: data}, jetstream.WithExpectLastSequencePerSubject(revision))
}

// insert writes where there is no record. The marker of a deleted one may be in the way, and be swept at any moment.
func (b rawBucket) insert(ctx context.Context, key string, data []byte) (uint64, error) {
	var expected uint64
	for retried := false; ; retried = true {
		written, err := b.write(ctx, key, nats.Msg{Data: data}, jetstream.WithExpectLastSequencePerSubject(expected))
		if !errors.Is(err, ErrConflict) {
			return written, err
		}
		last, err := b.last(ctx, key)
		if err != nil {
			return 0, err
		}
		there := last.Sequence != 0 && !isMarker(last)
		onItsWay := retried && last.Sequence == expected
		if there || onItsWay {
			return 0, ErrConflict
		}
		expected = last.Sequence
	}
}

// delete takes revision 0 for any.
func (b rawBucket) delete(ctx context.Context, key string, revision uint64) error {
	var conditions []jetstream.PublishOpt
	if revision != 0 {
		conditions = append(conditions, jetstream.WithExpectLastSequencePerSubject(revision))
	}
	_, err := b.write(ctx, key, deletion(), conditions...)
	return err
}
