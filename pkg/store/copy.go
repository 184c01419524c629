package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// quietWithin is how long Copy looks for a moment without a write.
const quietWithin = time.Minute

// Change is a write to any bucket of records. One with no value is a deletion.
type Change struct {
	Bucket, Key string
	Time        time.Time
	Value       []byte
}

// copied returns the buckets of records that a backup holds as they are, which a new one is unless it is short-lived.
// Instances go with their data. Builds and Bundles mean nothing without the workers and uploads that they tell of.
func (s *Store) copied() []place {
	return slices.DeleteFunc(s.layout(), func(p place) bool {
		_, blobs := p.bucket.(*Blobs)
		shortLived := 0 < p.ttl && p.ttl <= time.Hour
		return blobs || shortLived || slices.Contains([]bucket{&s.Instances.raw, &s.Builds.raw, &s.Bundles.raw}, p.bucket)
	})
}

// Copy passes fn changes that, made in order, give the records as they all stood at one instant. A platform can start from
// that as from a power cut. It reads each bucket, then what was written meanwhile, until a whole round finds nothing new.
func (s *Store) Copy(ctx context.Context, b *bus.Bus, fn func(Change) error) error {
	places, read := s.copied(), map[string]uint64{}
	var deadline time.Time
	for first := true; ; first = false {
		quiet := true
		for _, p := range places {
			end, err := b.Scan(ctx, p.stream(), ">", read[p.name], func(msg *jetstream.RawStreamMsg) error {
				change := Change{p.name, strings.TrimPrefix(msg.Subject, p.subjects()), msg.Time, msg.Data}
				if first && len(msg.Data) == 0 || p.name == metaBucket && change.Key == formatKey {
					return nil
				}
				return fn(change)
			})
			if err != nil {
				return err
			}
			quiet = quiet && end == read[p.name]
			read[p.name] = end
		}
		switch {
		case first: // calls keep these busy, and no other record depends on them
			places = slices.DeleteFunc(places, func(p place) bool { return p.ttl > 0 || p.bucket == bucket(&s.Traffic.raw) })
			deadline = time.Now().Add(quietWithin)
		case quiet:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the records did not rest for an instant in %v; back up when fewer deploys are under way", quietWithin)
		}
	}
}

// Apply makes a change that Copy gave, unless the record would have expired by now.
func (s *Store) Apply(ctx context.Context, b *bus.Bus, change Change) error {
	places := s.copied()
	i := slices.IndexFunc(places, func(p place) bool { return p.name == change.Bucket })
	if i < 0 || change.Bucket == metaBucket && change.Key == formatKey {
		return fmt.Errorf("the record %.100q of %.100q has no place in a backup", change.Key, change.Bucket)
	}
	if ttl := places[i].ttl; ttl > 0 && time.Since(change.Time) > ttl {
		return nil
	}
	msg := nats.Msg{Data: change.Value}
	if len(change.Value) == 0 {
		msg = deletion()
	}
	_, err := places[i].bucket.(*rawBucket).write(ctx, change.Key, msg)
	return err
}

// Name is the bucket's in a Change.
func (s *Store) Name(of interface{ untyped() *rawBucket }) string {
	places := s.layout()
	return places[slices.IndexFunc(places, func(p place) bool { return p.bucket == of.untyped() })].name
}

// A sender is given a blob's name and size, and what writes its content.
type sender func(name string, size int64, write func(io.Writer) error) error

// Send passes fn the blob of a name, or for "" every blob. The client's own calls will not do for a backup: they may
// ask a replica that lags, and they read far ahead of a slow reader.
func (b Blobs) Send(ctx context.Context, on *bus.Bus, name string, fn sender) error {
	stream, subjects := b.prefixes()
	stream, subjects = stream+b.name, subjects+b.name
	sent := false
	which := cmp.Or(base64.URLEncoding.EncodeToString([]byte(name)), ">")
	_, err := on.Scan(ctx, stream, subjects+".M."+which, 0, func(msg *jetstream.RawStreamMsg) error {
		var info jetstream.ObjectInfo
		if err := json.Unmarshal(msg.Data, &info); err != nil || info.Deleted {
			return err
		}
		sent = true
		return fn(info.Name, int64(info.Size), func(w io.Writer) error { //nolint:gosec // sizes are far below 2^63
			sum := sha256.New()
			_, err := on.Scan(ctx, stream, subjects+".C."+info.NUID, 0, func(chunk *jetstream.RawStreamMsg) error {
				_, err := io.MultiWriter(sum, w).Write(chunk.Data)
				return err
			})
			if err == nil && jetstream.GetObjectDigestValue(sum) != info.Digest {
				err = fmt.Errorf("the blob %s was deleted as it was read, or is damaged", info.Name)
			}
			return err
		})
	})
	if err == nil && name != "" && !sent {
		return ErrNotFound
	}
	return err
}
