package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	cacheFor    = 5 * time.Second // how long another gateway's change to a session can go unseen, if its word of it is lost
	touchEvery  = time.Hour
	maxSessions = 2048 // of one member; past it the least recently used end
	pruneEvery  = 256  // new sessions of one member
)

var errNoSession = refuse(http.StatusNotFound, mcp.CodeInvalidRequest, "the session has ended; send initialize to begin another")

// session is a session's record, which must not be changed, and where it is stored.
type session struct {
	*store.Session
	key string
}

// sessionKey binds an id to its member and its endpoint, and keeps a client's text out of subjects.
func sessionKey(member, endpoint, id string) string {
	return member + "." + store.NameKey(endpoint, id)
}

// sessions is the bucket of sessions, behind a short cache.
type sessions struct {
	bucket  store.Bucket[store.Session]
	bus     *bus.Bus
	gateway string // this one's id

	mu      sync.Mutex
	cache   map[string]sighting
	created map[string]int // by member
}

// sighting is how a session stood at a time. One that had ended is nil.
type sighting struct {
	record *store.Session
	at     time.Time
	stale  bool // all that is known is that another gateway changed it
}

func newSessions(p job.Platform) *sessions {
	return &sessions{bucket: p.Store.Sessions, bus: p.Bus, gateway: rand.Text(), cache: map[string]sighting{}, created: map[string]int{}}
}

// remember keeps the later sighting, so that a slow read cannot undo a write.
func (s *sessions) remember(key string, record *store.Session, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !at.Before(s.cache[key].at) {
		s.cache[key] = sighting{record: record, at: at}
	}
}

// changed remembers a write, and tells the other gateways of it before the client hears.
func (s *sessions) changed(ctx context.Context, key string, record *store.Session) {
	s.remember(key, record, time.Now())
	_ = s.bus.SessionChanged(ctx, s.gateway, key) // their caches expire too
}

// sweep forgets what is old, and what other gateways change.
func (s *sessions) sweep(ctx context.Context) error {
	stop, err := s.bus.OnSessionChanged(s.gateway, func(key string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cache[key] = sighting{at: time.Now(), stale: true}
	})
	if err != nil {
		return err
	}
	defer stop()
	for range wait.Every(ctx, cacheFor) {
		s.mu.Lock()
		maps.DeleteFunc(s.cache, func(_ string, seen sighting) bool { return time.Since(seen.at) > cacheFor })
		s.mu.Unlock()
	}
	return nil
}

// get returns a session as it stood no more than maxAge ago, and counts that as a use.
func (s *sessions) get(ctx context.Context, key string, maxAge time.Duration) (session, error) {
	s.mu.Lock()
	seen := s.cache[key]
	s.mu.Unlock()
	if now := time.Now(); seen.stale || now.Sub(seen.at) >= maxAge {
		record, _, err := s.bucket.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			return session{}, errNoSession
		} else if err != nil {
			return session{}, err
		}
		seen.record = &record
		s.remember(key, &record, now)
	}
	if seen.record == nil {
		return session{}, errNoSession
	}
	if time.Since(seen.record.Used) > touchEvery {
		return session{seen.record, key}, s.update(ctx, key, func(*store.Session) error { return nil })
	}
	return session{seen.record, key}, nil
}

func (s *sessions) create(ctx context.Context, key string, record store.Session) error {
	s.mu.Lock()
	s.created[record.Member]++
	due := s.created[record.Member]%pruneEvery == 0
	s.mu.Unlock()
	if due {
		if err := s.prune(ctx, record.Member, maxSessions-pruneEvery); err != nil {
			return err
		}
	}
	record.Used = time.Now()
	if err := s.bucket.Put(ctx, key, record); err != nil {
		return err
	}
	s.remember(key, &record, time.Now())
	return nil
}

// prune ends all but a member's most recently used sessions. Few clients end their own.
func (s *sessions) prune(ctx context.Context, member string, keep int) error {
	entries, err := s.bucket.List(ctx, member+".*")
	if err != nil {
		return err
	}
	for _, entry := range entries[:max(0, len(entries)-keep)] {
		if err := s.delete(ctx, entry.Key); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) update(ctx context.Context, key string, change func(*store.Session) error) error {
	record, err := s.bucket.Update(ctx, key, func(record *store.Session) error {
		record.Used = time.Now()
		return change(record)
	})
	if errors.Is(err, store.ErrNotFound) {
		return errNoSession
	}
	if err == nil {
		s.changed(ctx, key, &record)
	}
	return err
}

func (s *sessions) delete(ctx context.Context, key string) error {
	err := s.bucket.Delete(ctx, key)
	if err == nil {
		s.changed(ctx, key, nil)
	}
	return err
}
