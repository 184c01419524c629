package store

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// restoring stands in the place of the format until a restore is whole, so that no service starts on a part of one.
const restoring = "restoring"

// ErrHasData means that a platform has run on this NATS, or has been restored to it.
var ErrHasData = errors.New("there is a platform's data already")

var errRestoring = errors.New("a restore is under way or was cut short; let slipway restore finish, or run it again")

// Restore has fill write into an empty store, and only then lets services open it. It clears what an unfinished restore left.
func Restore(ctx context.Context, b *bus.Bus, fill func(*Store) error) error {
	s := new(Store)
	revision, err := s.beginRestore(ctx, b)
	if err == nil {
		err = s.clear(ctx, b)
	}
	if err == nil {
		err = s.open(ctx, b, true)
	}
	if err == nil {
		err = fill(s)
	}
	if err == nil {
		_, err = s.Meta.Swap(ctx, formatKey, strconv.Itoa(Format), revision)
	}
	if errors.Is(err, ErrConflict) {
		return errors.New("another restore, or a control, began meanwhile; stop it, and run this again")
	}
	return err
}

// Prepare makes the bucket that holds the format, if it is missing. Once it has succeeded, a new cluster can hold the others.
func Prepare(ctx context.Context, b *bus.Bus) error {
	return place{bucket: new(rawBucket), name: metaBucket}.ensure(ctx, b)
}

func (s *Store) beginRestore(ctx context.Context, b *bus.Bus) (revision uint64, err error) {
	if err := Prepare(ctx, b); err != nil {
		return 0, err
	}
	if err := s.Meta.raw.open(ctx, b.JS, metaBucket); err != nil {
		return 0, err
	}
	stored, revision, err := s.Meta.Get(ctx, formatKey)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	if err == nil && stored != restoring {
		return 0, ErrHasData
	}
	return s.Meta.Swap(ctx, formatKey, restoring, revision)
}

// clear leaves nothing but the mark of the restore.
func (s *Store) clear(ctx context.Context, b *bus.Bus) error {
	entries, err := s.Meta.List(ctx, ">")
	for _, e := range entries {
		if e.Key != formatKey {
			err = errors.Join(err, s.Meta.Delete(ctx, e.Key))
		}
	}
	for _, p := range s.layout() {
		if err == nil && p.name != metaBucket {
			if err = b.JS.DeleteStream(ctx, p.stream()); errors.Is(err, jetstream.ErrStreamNotFound) {
				err = nil
			}
		}
	}
	if err != nil {
		return err
	}
	return b.DeleteHistory(ctx)
}
