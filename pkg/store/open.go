package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// Format is the version of everything that is stored. A change that an older slipway would misread raises it.
const Format = 1

const metaBucket, formatKey = "meta", "format"

// ErrNotCreated means that no control has run on this NATS yet.
var ErrNotCreated = errors.New("control has not created the store yet")

// Open opens the buckets that the bus's service may read. Control first creates what is missing, streams too.
func Open(ctx context.Context, b *bus.Bus) (*Store, error) {
	s := &Store{Uploads: Blobs{pace: true}}
	start := s.join
	if b.Service == bus.Control {
		start = s.create
	}
	if err := start(ctx, b); err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	return s, nil
}

func (s *Store) join(ctx context.Context, b *bus.Bus) error {
	if err := s.checkFormat(ctx, b); err != nil {
		return err
	}
	return s.open(ctx, b, false)
}

// create writes the format last, as that tells the other services that all is there.
func (s *Store) create(ctx context.Context, b *bus.Bus) error {
	if err := s.checkFormat(ctx, b); err != nil && !errors.Is(err, ErrNotCreated) {
		return err
	}
	if err := s.open(ctx, b, true); err != nil {
		return err
	}
	_, err := s.Meta.Swap(ctx, formatKey, strconv.Itoa(Format), 0)
	if errors.Is(err, ErrConflict) {
		return s.checkFormat(ctx, b)
	}
	return err
}

// open takes the buckets all at once, since in a cluster each new one waits for an election.
func (s *Store) open(ctx context.Context, b *bus.Bus, creating bool) error {
	var group errgroup.Group
	patiently := func(step func(context.Context) error) {
		group.Go(func() error {
			return bus.Tell(ctx, func(ctx context.Context) error {
				err := step(ctx)
				if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) { // a server has not heard of it yet
					err = fmt.Errorf("%w: %w", nats.ErrNoResponders, err)
				}
				return err
			})
		})
	}
	if creating {
		patiently(b.Create)
	}
	for _, p := range s.layout() {
		patiently(func(ctx context.Context) (err error) {
			if creating {
				err = p.ensure(ctx, b)
			}
			if err == nil && p.readBy(b.Service) {
				err = p.bucket.open(ctx, b.JS, p.name)
			}
			return err
		})
	}
	return group.Wait()
}

func (s *Store) checkFormat(ctx context.Context, b *bus.Bus) error {
	var stored string
	err := s.Meta.raw.open(ctx, b.JS, metaBucket)
	if err == nil {
		stored, _, err = s.Meta.Get(ctx, formatKey)
	}
	switch {
	case errors.Is(err, jetstream.ErrBucketNotFound), errors.Is(err, ErrNotFound):
		return ErrNotCreated
	case err == nil && stored == restoring:
		return errRestoring
	case err == nil && stored != strconv.Itoa(Format):
		return fmt.Errorf("its data has format %.20s, and this slipway reads format %d; run the newer slipway that wrote it, or restore a backup from before", stored, Format)
	}
	return err
}

// Ping reports whether the store answers.
func (s *Store) Ping(ctx context.Context) error {
	_, _, err := s.Meta.Get(ctx, formatKey)
	return err
}

// ensure creates a bucket that is missing. In a cluster it then has the leader answer every read: by default any
// replica may, and one that lags would hide a write that was acknowledged.
func (p place) ensure(ctx context.Context, b *bus.Bus) error {
	stream, err := b.JS.Stream(ctx, p.stream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = p.bucket.create(ctx, b, p.name, p.ttl)
		if err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // by another control
			stream, err = b.JS.Stream(ctx, p.stream())
		}
	}
	if err != nil {
		return err
	}
	if config := stream.CachedInfo().Config; config.AllowDirect && config.Replicas > 1 {
		config.AllowDirect = false
		_, err = b.JS.UpdateStream(ctx, config)
	}
	return err
}
