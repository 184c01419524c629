package relay

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	beatEvery  = 2 * time.Second
	maxSilence = 7 // heartbeats
)

// address tells one call from every other: who makes it, and its number there.
type address struct {
	caller string
	call   uint64
}

// table holds the open calls at one end, and keeps their hearts beating.
type table struct {
	mu      sync.Mutex
	streams map[address]*stream
	closed  chan struct{}
}

func newTable() *table {
	t := &table{streams: map[address]*stream{}, closed: make(chan struct{})}
	go t.beat()
	return t
}

func (t *table) add(at address, s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[at] = s
}

func (t *table) get(at address) *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.streams[at]
}

// remove ends a call here, and unless it ran to its last reply, tells the other end.
func (t *table) remove(at address, s *stream, finished bool) {
	t.mu.Lock()
	delete(t.streams, at)
	t.mu.Unlock()
	s.end(errClosed)
	if !finished {
		_ = s.publish(kindClose, 0, nil) // if this is lost, the silence says the same
	}
}

func (t *table) beat() {
	for ticks := time.Tick(beatEvery); ; {
		select {
		case <-t.closed:
			return
		case <-ticks:
		}
		t.mu.Lock()
		streams := slices.Collect(maps.Values(t.streams))
		t.mu.Unlock()
		for _, s := range streams {
			s.mu.Lock()
			s.silence++
			silence := s.silence
			s.mu.Unlock()
			if silence > maxSilence {
				s.end(errSilent)
			} else {
				_ = s.publish(kindBeat, 0, nil)
			}
		}
	}
}
