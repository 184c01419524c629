package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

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
	b.js = js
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
	stored, err := b.kv.Get(ctx, key)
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
		_, err = b.kv.Put(ctx, key, data)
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
		revision, err = b.kv.Create(ctx, key, data)
	} else {
		revision, err = b.kv.Update(ctx, key, data, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return 0, ErrConflict
	}
	return revision, err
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
func (b Bucket[T]) Delete(ctx context.Context, key string) error { return b.kv.Delete(ctx, key) }

// DeleteAt removes a record if it is still at a revision. Otherwise it gives ErrConflict.
func (b Bucket[T]) DeleteAt(ctx context.Context, key string, revision uint64) error {
	err := b.kv.Delete(ctx, key, jetstream.LastRevision(revision))
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return ErrConflict
	}
	return err
}

// Watch passes fn the records whose keys match a pattern (> for all), then calls ready, if any, then
// passes fn every change, until ctx ends or either gives an error.
func (b Bucket[T]) Watch(ctx context.Context, pattern string, ready func() error, fn func(Entry[T]) error) error {
	watcher, err := b.kv.Watch(ctx, pattern)
	if err != nil {
		return err
	}
	defer func() {
		_ = watcher.Stop()
		for range watcher.Updates() { // the library's goroutine may be blocked on this channel
			continue
		}
	}()
	for stored := range watcher.Updates() {
		var entry Entry[T]
		if stored != nil {
			if entry, err = decode[T](stored); err == nil {
				err = fn(entry)
			}
		} else if ready != nil {
			err = ready()
		}
		if err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.New("the connection to NATS closed")
}

// List returns the records whose keys match a pattern (> for all), least recently written first.
func (b Bucket[T]) List(ctx context.Context, pattern string) ([]Entry[T], error) {
	var entries []Entry[T]
	seen := map[string]bool{}
	listed := errors.New("listed")
	err := b.Watch(ctx, pattern, func() error { return listed }, func(entry Entry[T]) error {
		if seen[entry.Key] { // it was written while the list was being read
			entries = slices.DeleteFunc(entries, func(e Entry[T]) bool { return e.Key == entry.Key })
		}
		if seen[entry.Key] = true; !entry.Deleted {
			entries = append(entries, entry)
		}
		return nil
	})
	if !errors.Is(err, listed) {
		return nil, err
	}
	return entries, nil
}
