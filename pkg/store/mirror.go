package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

const staleAfter = 15 * time.Second

// Mirror is a bucket's copy in memory, which keeps KV reads off the path of a call. Its records are
// shared, so nobody may change them.
type Mirror[T any] struct {
	bucket  Bucket[T]
	changed func(Entry[T])
	ready   chan struct{}
	current atomic.Pointer[time.Time] // it has every write made before then

	mu      sync.RWMutex
	entries map[string]*Entry[T]
	owned   map[string][]string // the keys of entries, by what comes before their dot
	dropped uint64              // the revision of the last deletion: a slow Get must not bring back a record from before it
	watched uint64              // the last revision that the watch delivered
	next    chan struct{}       // closed at its next delivery
}

// NewMirror returns an empty mirror, which Run fills. If given, changed hears of each newer entry
// after the mirror has it, and must not block. Get may call it too, so entries can come out of order.
// A mirror does not hear of records that expire.
func NewMirror[T any](b Bucket[T], changed func(Entry[T])) *Mirror[T] {
	return &Mirror[T]{
		bucket: b, changed: changed,
		ready: make(chan struct{}), next: make(chan struct{}),
		entries: map[string]*Entry[T]{}, owned: map[string][]string{},
	}
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror[T]) Run(ctx context.Context) error {
	w := watch{rawBucket: m.bucket.raw, pattern: ">", held: m.keys}
	w.fn = func(raw rawEntry) error {
		entry, err := decode[T](raw)
		if err != nil {
			return err
		}
		m.learn(entry)
		if !w.lapsed() { // or Sync would return before the deletions that were missed
			m.advance(entry.Revision)
		}
		return nil
	}
	w.current = func(asOf time.Time) error {
		m.advance(w.heard)
		m.confirm(asOf)
		return nil
	}
	err := w.run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (m *Mirror[T]) confirm(asOf time.Time) {
	if m.current.Swap(&asOf) == nil {
		close(m.ready)
	}
}

func (m *Mirror[T]) keys() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.entries))
}

// Stale reports whether the mirror may lack a write from longer ago than an election takes, as when it is cut off from NATS.
func (m *Mirror[T]) Stale() bool {
	asOf := m.current.Load()
	return asOf == nil || time.Since(*asOf) > staleAfter
}

// Ready is closed once the mirror has every record that there was when it started.
func (m *Mirror[T]) Ready() <-chan struct{} { return m.ready }

func (m *Mirror[T]) learn(entry Entry[T]) {
	if m.keep(entry) && m.changed != nil {
		m.changed(entry)
	}
}

// keep applies an entry and reports true, unless the mirror has, or may have had, a newer one.
func (m *Mirror[T]) keep(entry Entry[T]) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.entries[entry.Key]
	if known != nil && entry.Revision <= known.Revision {
		return false
	}
	if known == nil && entry.Revision < m.dropped {
		return false
	}
	owner, _, dotted := strings.Cut(entry.Key, ".")
	if entry.Deleted {
		m.dropped = entry.Revision
		delete(m.entries, entry.Key)
		m.owned[owner] = slices.DeleteFunc(m.owned[owner], func(key string) bool { return key == entry.Key })
		if len(m.owned[owner]) == 0 {
			delete(m.owned, owner)
		}
		return true
	}
	m.entries[entry.Key] = &entry
	if dotted && known == nil {
		m.owned[owner] = append(m.owned[owner], entry.Key)
	}
	return true
}

func (m *Mirror[T]) advance(revision uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision != m.watched {
		close(m.next)
		m.watched, m.next = revision, make(chan struct{})
	}
}

// Await returns once done is true. It asks at once, and again after each change to the bucket.
func (m *Mirror[T]) Await(ctx context.Context, done func() bool) error {
	for {
		m.mu.RLock()
		next := m.next
		m.mu.RUnlock()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Sync returns once the mirror has every write made before the call. It is not for buckets whose
// records expire, since the last write may be gone.
func (m *Mirror[T]) Sync(ctx context.Context) error {
	stream, err := bus.Ask(ctx, m.bucket.raw.stream)
	if err != nil {
		return err
	}
	return m.Await(ctx, func() bool {
		m.mu.RLock()
		defer m.mu.RUnlock()
		return m.watched >= stream.CachedInfo().State.LastSeq
	})
}

// Peek returns what the mirror has under a key, or nil.
func (m *Mirror[T]) Peek(key string) *Entry[T] {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[key]
}

// Get returns a record at a revision or later. It asks the bucket only if the mirror has no such one.
func (m *Mirror[T]) Get(ctx context.Context, key string, revision uint64) (*Entry[T], error) {
	if entry := m.Peek(key); entry != nil && entry.Revision >= revision {
		return entry, nil
	}
	value, revision, err := m.bucket.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	read := Entry[T]{Key: key, Value: value, Revision: revision}
	m.learn(read)
	return cmp.Or(m.Peek(key), &read), nil
}

// Under returns the records whose keys begin with an id and a dot, in no order, without looking at any other.
func (m *Mirror[T]) Under(id string) (entries []*Entry[T]) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, key := range m.owned[id] {
		entries = append(entries, m.entries[key])
	}
	return entries
}

// All returns every record, in no order.
func (m *Mirror[T]) All() []*Entry[T] {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.entries))
}
