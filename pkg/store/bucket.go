package store

import (
	"context"
	"encoding/json"
	"errors"
)

// Errors that callers decide on.
var (
	ErrNotFound = errors.New("no such record")
	ErrConflict = errors.New("the record was changed by someone else")
)

// Bucket holds records of one type, as JSON.
type Bucket[T any] struct{ raw rawBucket }

func (b *Bucket[T]) untyped() *rawBucket { return &b.raw }

// Entry is a record as it stood at a revision. A deleted one has the zero value.
type Entry[T any] struct {
	Key      string
	Value    T
	Revision uint64
	Deleted  bool
}

// rawEntry is a record as NATS has it.
type rawEntry = Entry[[]byte]

func decode[T any](raw rawEntry) (Entry[T], error) {
	entry := Entry[T]{Key: raw.Key, Revision: raw.Revision, Deleted: raw.Deleted}
	if entry.Deleted {
		return entry, nil
	}
	err := json.Unmarshal(raw.Value, &entry.Value)
	return entry, err
}

// Get returns a record and its revision.
func (b Bucket[T]) Get(ctx context.Context, key string) (value T, revision uint64, err error) {
	revision, err = b.raw.get(ctx, key, &value)
	return value, revision, err
}

// Put writes a record whatever was there.
func (b Bucket[T]) Put(ctx context.Context, key string, value T) error {
	return b.raw.put(ctx, key, value)
}

// Swap writes a record if it is still at a revision, or for revision 0 if there is none, and returns
// the new revision. Otherwise it gives ErrConflict.
func (b Bucket[T]) Swap(ctx context.Context, key string, value T, revision uint64) (uint64, error) {
	return b.raw.swap(ctx, key, value, revision)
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
func (b Bucket[T]) Delete(ctx context.Context, key string) error { return b.raw.delete(ctx, key, 0) }

// DeleteAt removes a record if it is still at a revision. Otherwise it gives ErrConflict.
func (b Bucket[T]) DeleteAt(ctx context.Context, key string, revision uint64) error {
	return b.raw.delete(ctx, key, revision)
}

// Watch passes fn the records whose keys match a pattern (> for all), then calls ready, if any, then
// passes fn every change, until ctx ends or either gives an error. It waits out any failure of NATS,
// and misses no deletion of a record that fn was given.
func (b Bucket[T]) Watch(ctx context.Context, pattern string, ready func() error, fn func(Entry[T]) error) error {
	return b.raw.watch(ctx, pattern, ready, func(raw rawEntry) error {
		entry, err := decode[T](raw)
		if err != nil {
			return err
		}
		return fn(entry)
	})
}

// List returns the records whose keys match a pattern (> for all), least recently written first. It misses no write
// that was made before the call.
func (b Bucket[T]) List(ctx context.Context, pattern string) (entries []Entry[T], err error) {
	listed, err := b.raw.list(ctx, pattern)
	for _, raw := range listed {
		entry, err := decode[T](raw)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, err
}
