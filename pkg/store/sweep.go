package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// sweepAfter is how old what Sweep removes must be. It is far above transferTimeout and trustFor, so clocks may differ.
const sweepAfter = time.Hour

// Sweep removes what deletions and interrupted writes have left behind. It is safe beside any write, and beside itself.
func (s *Store) Sweep(ctx context.Context, b *bus.Bus, now time.Time) (err error) {
	for _, p := range s.layout() {
		if p.ttl > 0 && p.ttl <= sweepAfter { // it all expires as soon
			continue
		}
		stream, failed := bus.Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { return bus.Leader(ctx, b.JS, p.stream()) })
		if failed != nil {
			return errors.Join(err, failed)
		}
		err = errors.Join(err, p.bucket.sweep(ctx, sweeper{b, stream, p, now.Add(-sweepAfter)}))
	}
	return err
}

// sweeper removes from one bucket what was stored before a time.
type sweeper struct {
	bus    *bus.Bus
	stream jetstream.Stream
	place  place
	before time.Time
}

// markers removes the messages of some keys that isMarker picks. The bucket's newest stays, as Sync waits to hear of it.
func (s sweeper) markers(ctx context.Context, keys string, isMarker func(*jetstream.RawStreamMsg) (bool, error)) error {
	newest := s.stream.CachedInfo().State.LastSeq
	_, err := s.bus.Scan(ctx, s.place.stream(), s.place.subjects()+keys, 0, func(msg *jetstream.RawStreamMsg) error {
		marker, err := isMarker(msg)
		if err != nil || !marker || msg.Sequence >= newest {
			return err
		}
		return s.purge(ctx, msg)
	})
	return err
}

// purge empties a message's subject up to it, if it is old enough. The client's PurgeDeletes would also take a record
// that was written there meanwhile.
func (s sweeper) purge(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	if !msg.Time.Before(s.before) {
		return nil
	}
	return bus.Tell(ctx, func(ctx context.Context) error {
		return s.stream.Purge(ctx, jetstream.WithPurgeSubject(msg.Subject), jetstream.WithPurgeSequence(msg.Sequence+1))
	})
}

func (*rawBucket) sweep(ctx context.Context, s sweeper) error {
	return s.markers(ctx, ">", func(msg *jetstream.RawStreamMsg) (bool, error) { return isMarker(msg), nil })
}

// sweep also removes the chunks that no object names. An object is written after its chunks, and deleted before them.
func (*Blobs) sweep(ctx context.Context, s sweeper) error {
	chunks := s.place.subjects() + "C."
	unnamed, err := subjectsOf(ctx, s.stream, chunks+">")
	if err != nil {
		return err
	}
	err = s.markers(ctx, "M.>", func(msg *jetstream.RawStreamMsg) (bool, error) {
		var info jetstream.ObjectInfo
		err := json.Unmarshal(msg.Data, &info)
		if !info.Deleted {
			delete(unnamed, chunks+info.NUID)
		}
		return info.Deleted, err
	})
	if err != nil {
		return err
	}
	for subject := range unnamed {
		last, err := bus.Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return s.stream.GetLastMsgForSubject(ctx, subject)
		})
		if err == nil {
			err = s.purge(ctx, last)
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
	}
	return nil
}

// subjectsOf counts a stream's messages by subject. A long answer comes in pages, between which it may miss some.
func subjectsOf(ctx context.Context, stream jetstream.Stream, filter string) (map[string]uint64, error) {
	info, err := bus.Ask(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	})
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}
