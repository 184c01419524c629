package control

import (
	"context"
	"time"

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

// known returns the mirror's copy of a server, or the zero one.
func (c *Control) known(id string) deployment.Server {
	if e := c.servers.Peek(id); e != nil {
		return e.Value
	}
	return deployment.Server{}
}

// exists reports whether the mirror has a server that is not removed.
func (c *Control) exists(id string) bool {
	e := c.servers.Peek(id)
	return e != nil && e.Value.Removed == nil
}

// member returns the mirror's copy of a member, with the role that they have now, or the zero one.
func (c *Control) member(id string) store.Member {
	if e := c.members.Peek(id); e != nil {
		member, _ := c.guard.Standing(e.Value, time.Now())
		return member
	}
	return store.Member{}
}

func (c *Control) tokenByID(id string) tokenEntry {
	for _, e := range c.guard.Tokens() {
		if e.Value.ID == id {
			return e
		}
	}
	return nil
}
