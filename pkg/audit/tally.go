package audit

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

const (
	minutes = 60
	// Durations are counted in steps of this ratio, so a percentile is within 1% of the true one.
	step = 1.02
)

// Bucket is one minute of calls.
type Bucket struct {
	Time     time.Time `json:"time"` // its start
	Calls    int       `json:"calls"`
	Failures int       `json:"failures"` // a tool's errors and refusals among them
	// Both are of the calls that were not refused, and 0 with none.
	Median float64 `json:"median_ms"`
	P95    float64 `json:"p95_ms"`
}

// Tallies counts the calls of the teams that it is asked about, and reads each batch only once. The zero value is ready.
type Tallies struct {
	mu    sync.Mutex
	teams map[string]*tally
}

type tally struct {
	asked time.Time // guarded by the lock of Tallies

	mu      sync.Mutex
	last    uint64 // the newest batch that is counted, or in unread
	unread  []span // oldest first
	lost    time.Time
	minutes map[serverMinute]map[string]*count // then by member
}

type serverMinute struct {
	server string
	start  int64 // in Unix time
}

// span is the batches from after+1 to last, all stored before noted.
type span struct {
	after, last uint64
	noted       time.Time
}

type count struct {
	calls, failures int
	steps           map[int]int
}

// LastHour returns a server's calls by the minute: one member's, or with none everyone's. Its work is
// bounded, so for a busy team the first answers are partial.
func (t *Tallies) LastHour(ctx context.Context, b *bus.Bus, team, server, member string, now time.Time) (buckets []Bucket, partial bool, err error) {
	start := now.UTC().Truncate(time.Minute).Add(-(minutes - 1) * time.Minute)
	of := t.of(team, now)
	of.mu.Lock()
	defer of.mu.Unlock()
	if err := of.catchUp(ctx, b, team, start, now); err != nil {
		return nil, false, err
	}
	for at := start; len(buckets) < minutes; at = at.Add(time.Minute) {
		sum := count{steps: map[int]int{}}
		for id, c := range of.minutes[serverMinute{server, at.Unix()}] {
			if member == "" || id == member {
				sum.merge(c)
			}
		}
		buckets = append(buckets, Bucket{Time: at, Calls: sum.calls, Failures: sum.failures, Median: sum.percentile(50), P95: sum.percentile(95)})
	}
	return buckets, len(of.unread) > 0 || !of.lost.Before(start), nil
}

func (t *Tallies) of(team string, now time.Time) *tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.teams, func(_ string, of *tally) bool { return now.Sub(of.asked) > time.Hour })
	of := entry(&t.teams, team, func() *tally { return &tally{} })
	of.asked = now
	return of
}

func (t *tally) catchUp(ctx context.Context, b *bus.Bus, team string, start, now time.Time) error {
	trail, err := b.OpenTrail(ctx, bus.Trail{Team: team})
	if err != nil {
		return err
	}
	if trail.Last < t.last { // the stream was made anew
		t.last, t.unread, t.minutes = 0, nil, nil
	}
	if trail.Last > t.last {
		t.unread = append(t.unread, span{t.last, trail.Last, now})
		t.last = trail.Last
	}
	maps.DeleteFunc(t.minutes, func(m serverMinute, _ map[string]*count) bool { return m.start < start.Unix() })
	t.unread = slices.DeleteFunc(t.unread, func(s span) bool { return s.noted.Before(start) })
	for left := budget; left > 0 && len(t.unread) > 0; {
		newest := &t.unread[len(t.unread)-1]
		records, stored, err := readBatch(ctx, trail, newest.last)
		if err != nil {
			return err
		}
		if stored.Before(start.Add(-clockSlack)) { // or evicted, as all before it then are
			t.unread = nil
			break
		}
		for _, record := range records {
			t.add(record)
		}
		newest.last--
		if newest.last == newest.after {
			t.unread = t.unread[:len(t.unread)-1]
		}
		left -= batchCost + len(records)
	}
	return nil
}

func (t *tally) add(r Record) {
	if r.Kind == Loss && r.Time.After(t.lost) {
		t.lost = r.Time
	}
	if r.Kind != Call {
		return
	}
	minute := serverMinute{r.Server, r.Time.Truncate(time.Minute).Unix()}
	members := entry(&t.minutes, minute, func() map[string]*count { return map[string]*count{} })
	c := entry(&members, r.MemberID, func() *count { return &count{steps: map[int]int{}} })
	c.calls++
	if r.Outcome != OK && r.Outcome != Cancelled {
		c.failures++
	}
	if r.Outcome != Refused {
		c.steps[int(math.Round(math.Log(max(r.Duration, 0.001))/math.Log(step)))]++
	}
}

// entry returns a map's value, which it makes if need be.
func entry[K comparable, V any](m *map[K]V, key K, fresh func() V) V {
	if *m == nil {
		*m = map[K]V{}
	}
	if _, has := (*m)[key]; !has {
		(*m)[key] = fresh()
	}
	return (*m)[key]
}

func (c *count) merge(other *count) {
	c.calls += other.calls
	c.failures += other.failures
	for n, calls := range other.steps {
		c.steps[n] += calls
	}
}

func (c *count) percentile(percent int) float64 {
	timed, seen := 0, 0
	for _, calls := range c.steps {
		timed += calls
	}
	for _, n := range slices.Sorted(maps.Keys(c.steps)) {
		seen += c.steps[n]
		if seen*100 >= timed*percent {
			return math.Round(math.Pow(step, float64(n))*1000) / 1000
		}
	}
	return 0
}
