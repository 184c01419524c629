package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	fillerKey  = "filler"
	fillerSize = 512 << 10
	// largestBlock is the most that NATS puts in one file of a stream.
	largestBlock = 8 << 20
)

// Scrub removes replaced and deleted values from the NATS server's disk. It keeps those in a block
// file until the whole block is dead, so this fills the block in use and moves every record past it.
// Keys must have one dot, and must not be used again once deleted.
func (b Bucket[T]) Scrub(ctx context.Context) error { return scrub(ctx, Bucket[json.RawMessage](b)) }

func scrub(ctx context.Context, b Bucket[json.RawMessage]) error {
	filler := []byte("null" + strings.Repeat(" ", fillerSize)) // JSON for a record of any type
	for range largestBlock/fillerSize + 1 {
		if _, err := b.raw.kv.Put(ctx, fillerKey, filler); err != nil {
			return err
		}
	}
	entries, err := b.List(ctx, "*.*")
	if err != nil {
		return err
	}
	for _, e := range entries {
		if _, err := b.Update(ctx, e.Key, func(*json.RawMessage) error { return nil }); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if err := b.Delete(ctx, fillerKey); err != nil {
		return err
	}
	return b.raw.kv.PurgeDeletes(ctx, jetstream.DeleteMarkersOlderThan(-1))
}
