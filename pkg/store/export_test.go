package store

import (
	"context"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// OpenMeta opens one bucket, since in a cluster each takes an election.
func (s *Store) OpenMeta(ctx context.Context, b *bus.Bus) error {
	return s.Meta.raw.open(ctx, b.JS, metaBucket)
}

// TrustingFor is the same bucket, whose watches lapse sooner.
func (b Bucket[T]) TrustingFor(d time.Duration) Bucket[T] {
	b.raw.trustFor = d
	return b
}

// Size counts what the mirror keeps in memory.
func (m *Mirror[T]) Size() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.entries) + len(m.owned)
}

// Learn is the end of a Get, which may come long after its read.
func (m *Mirror[T]) Learn(entry Entry[T]) { m.learn(entry) }
