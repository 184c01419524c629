package store

import (
	"context"
	"errors"
	"time"
)

// Lease is how long a node's record outlasts its last write: NodeTTL, unless the bucket was changed.
func (s *Store) Lease(ctx context.Context) (time.Duration, error) {
	status, err := s.Nodes.raw.kv.Status(ctx)
	if err != nil {
		return 0, err
	}
	return status.TTL(), nil
}

// Gone reports whether a node is known to have no lease. Read an instance's record before asking, and change it only
// at that revision: a node that is back writes the record before it starts a process.
func (s *Store) Gone(ctx context.Context, node string) bool {
	_, _, err := s.Nodes.Get(ctx, node)
	return errors.Is(err, ErrNotFound)
}
