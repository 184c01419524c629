package control

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// find returns the record that a name leads to.
func find[T any](ctx context.Context, s *store.Store, records store.Bucket[T], key string) (entry store.Entry[T], err error) {
	if entry.Key, _, err = s.Names.Get(ctx, key); err == nil {
		entry.Value, entry.Revision, err = records.Get(ctx, entry.Key)
	}
	return entry, err
}

// create makes a named record and returns its id. If there is one, that id comes with ErrConflict.
func create[T any](ctx context.Context, c *Control, records store.Bucket[T], key string, record func(id string) T) (string, error) {
	id, err := c.store.Claim(ctx, key, deployment.NewID())
	if err == nil {
		_, err = records.Swap(ctx, id, record(id), 0)
	}
	return id, err
}
