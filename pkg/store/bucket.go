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

// Errors that callers decide on.
var (
	ErrNotFound = errors.New("no such record")
	ErrConflict = errors.New("the record was changed by someone else")
)

// Bucket holds records of one type, as JSON.
type Bucket[T any] struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
	// trustFor is the constant, but in tests.
	trustFor time.Duration
}

// Entry is a record as it stood at a revision. A deleted one has the zero value.
type Entry[T any] struct {
	Key      string
	Value    T
	Revision uint64
	Deleted  bool
}

func (*Bucket[T]) prefixes() (stream, subject string) { return "KV_", "$KV." }

func (*Bucket[T]) create(ctx context.Context, on *bus.Bus, name string, ttl time.Duration) error {
	_, err := on.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, TTL: ttl, Replicas: on.Replicas()})
	return err
}

func (b *Bucket[T]) open(ctx context.Context, js jetstream.JetStream, name string) (err error) {
	b.js, b.trustFor = js, trustFor
	b.kv, err = js.KeyValue(ctx, name)
	return err
}

func decode[T any](stored jetstream.KeyValueEntry) (Entry[T], error) {
	entry := Entry[T]{Key: stored.Key(), Revision: stored.Revision(), Deleted: stored.Operation() != jetstream.KeyValuePut}
	if entry.Deleted {
		return entry, nil
	}
	err := json.Unmarshal(stored.Value(), &entry.Value)
	return entry, err
}

// Get returns a record and its revision.
func (b Bucket[T]) Get(ctx context.Context, key string) (value T, revision uint64, err error) {
	stored, err := bus.Ask(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return b.kv.Get(ctx, key) })
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return value, 0, ErrNotFound
	}
	if err != nil {
		return value, 0, err
	}
	entry, err := decode[T](stored)
	return entry.Value, entry.Revision, err
}

// Put writes a record whatever was there.
func (b Bucket[T]) Put(ctx context.Context, key string, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = b.write(ctx, key, nats.Msg{Data: data})
	}
	return err
}

// Swap writes a record if it is still at a revision, or for revision 0 if there is none, and returns
// the new revision. Otherwise it gives ErrConflict.
func (b Bucket[T]) Swap(ctx context.Context, key string, value T, revision uint64) (uint64, error) {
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
func (b Bucket[T]) insert(ctx context.Context, key string, data []byte) (uint64, error) {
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

// Update changes a record by compare-and-set, calling change again after each lost race. If change
// gives an error, nothing is written, and the record is returned with that error.
func (b Bucket[T]) Update(ctx context.Context, key string, change func(*T) error) (T, error) {
	for {
		value, revision, err := b.Get(ctx, key)
		if err == nil {
			err = change(&value)
		}
		if err != nil {
			return value, err
		}
		if _, err := b.Swap(ctx, key, value, revision); !errors.Is(err, ErrConflict) {
			return value, err
		}
	}
}

// Delete removes a record, if there is one.
func (b Bucket[T]) Delete(ctx context.Context, key string) error {
	_, err := b.write(ctx, key, deletion())
	return err
}

// DeleteAt removes a record if it is still at a revision. Otherwise it gives ErrConflict.
func (b Bucket[T]) DeleteAt(ctx context.Context, key string, revision uint64) error {
	if revision == 0 {
		return b.Delete(ctx, key)
	}
	_, err := b.write(ctx, key, deletion(), jetstream.WithExpectLastSequencePerSubject(revision))
	return err
}
