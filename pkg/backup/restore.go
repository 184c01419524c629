package backup

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Restore writes a backup that passed Check into a NATS that has no platform. The restore counts only once finish has succeeded too.
func Restore(ctx context.Context, b *bus.Bus, from io.Reader, finish func(*store.Store) error) error {
	return store.Restore(ctx, b, func(s *store.Store) error {
		err := read(from, func(e entry, value []byte, body io.Reader) error {
			switch e.Kind {
			case record:
				return s.Apply(ctx, b, store.Change{Bucket: e.Bucket, Key: e.Name, Time: e.Time, Value: value})
			case history:
				return b.RestoreHistory(ctx, e.Name, e.Time, value)
			case blob:
				_, err := s.Blobs.Paced().PutAs(ctx, e.Name, func(w io.Writer) error { _, err := io.Copy(w, body); return err })
				return err
			case instance:
				return restoreInstance(ctx, s, value)
			}
			return ErrDamaged
		})
		if err == nil {
			err = handBack(ctx, s)
		}
		if err == nil {
			err = finish(s)
		}
		return err
	})
}

// restoreInstance leaves out one whose server was gone by the time that the records were read.
func restoreInstance(ctx context.Context, s *store.Store, value []byte) error {
	var i deployment.Instance
	if err := json.Unmarshal(value, &i); err != nil {
		return err
	}
	if _, _, err := s.Servers.Get(ctx, i.Server); errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return s.Instances.Put(ctx, i.Key(), i)
}

// handBack frees the jobs that were under way, or each would count as a worker's death. Control queues them when it starts.
func handBack(ctx context.Context, s *store.Store) error {
	deployments, err := s.Deployments.List(ctx, ">")
	for _, e := range deployments {
		if e.Value.Claimed {
			e.Value.Claimed = false
			err = errors.Join(err, s.Deployments.Put(ctx, e.Key, e.Value))
		}
	}
	return err
}
