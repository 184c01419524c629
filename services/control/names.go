package control

import (
	"context"
	"errors"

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

// claim returns the id that holds a name, which is the one given if the name was free. Whoever gets
// an id may create its record, so a claim whose maker died blocks nobody.
func (c *Control) claim(ctx context.Context, key, id string) (string, error) {
	for {
		holder, _, err := c.store.Names.Get(ctx, key)
		if !errors.Is(err, store.ErrNotFound) {
			return holder, err
		}
		if _, err := c.store.Names.Swap(ctx, key, id, 0); !errors.Is(err, store.ErrConflict) {
			return id, err
		}
	}
}

// release frees a name, if an id holds it.
func (c *Control) release(ctx context.Context, key, id string) error {
	holder, revision, err := c.store.Names.Get(ctx, key)
	if err == nil && holder == id {
		err = c.store.Names.DeleteAt(ctx, key, revision)
	}
	return ignore(err, store.ErrNotFound, store.ErrConflict)
}

// create makes a named record and returns its id. If there is one, that id comes with ErrConflict.
func create[T any](ctx context.Context, c *Control, records store.Bucket[T], key string, record func(id string) T) (string, error) {
	id, err := c.claim(ctx, key, deployment.NewID())
	if err == nil {
		_, err = records.Swap(ctx, id, record(id), 0)
	}
	return id, err
}
