package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	flushEvery   = 250 * time.Millisecond
	flushTimeout = 10 * time.Second
	batchBytes   = 256 << 10 // of JSON in one message
	maxPending   = 32 << 20  // for one trail; past it records are counted and dropped
	recordCost   = 400       // what a record weighs besides its users' text
)

// DefaultRetention is that of a platform with no settings.
func DefaultRetention() bus.Retention {
	return bus.Retention{Age: 90 * 24 * time.Hour, Calls: 128 << 20, Changes: 32 << 20}
}

// Recorder stores records in batches. A nil one keeps nothing.
type Recorder struct {
	bus   *bus.Bus
	store *store.Store
	log   *slog.Logger

	mu     sync.Mutex
	queues map[bus.Trail]*queue
	closed bool
}

// queue is what waits for one trail. The recorder's lock guards all but flushing.
type queue struct {
	flushing     sync.Mutex // keeps batches in order
	records      []Record
	weight, lost int
	due          bool // a flush is scheduled
}

func (q *queue) push(record Record) {
	q.records = append(q.records, record)
	q.weight += record.weight()
}

// Open returns a recorder, to be closed. Control's applies the retention, for all.
func Open(ctx context.Context, b *bus.Bus, s *store.Store, keep bus.Retention, log *slog.Logger) (*Recorder, error) {
	r := &Recorder{bus: b, store: s, log: log, queues: map[bus.Trail]*queue{}}
	if b.Service != bus.Control {
		return r, nil
	}
	if err := b.Retain(ctx, keep); err != nil {
		return nil, fmt.Errorf("cannot apply the audit's retention: %w; check --audit-calls-size and --audit-changes-size against the disk", err)
	}
	return r, nil
}

// trail keeps refused changes with the calls, since anyone with a token can make a flood of them.
func (r Record) trail() bus.Trail {
	return bus.Trail{Team: cmp.Or(r.TeamID, Platform), Changes: r.Kind != Call && r.Outcome != Refused}
}

func (r Record) weight() int { return recordCost + len(r.Arguments) + len(r.Reason) + len(r.Tool) }

// Add queues a record. It never waits for NATS.
func (r *Recorder) Add(record Record) {
	if r == nil {
		return
	}
	trail := record.trail()
	record.TeamID = trail.Team
	record.Server, record.Tool = cut(record.Server, maxName), cut(record.Tool, maxName)
	record.Reason, record.Arguments = cut(record.Reason, maxReason), cut(record.Arguments, maxArguments)
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.queues[trail]
	if q == nil {
		q = &queue{}
		r.queues[trail] = q
	}
	record.Time = time.Now().UTC()
	if q.weight >= maxPending {
		q.lost++
	} else {
		q.push(record)
	}
	r.schedule(trail, q, flushEvery)
}

// Write is Add for a change: it waits until the record is stored, or one try at that has failed.
func (r *Recorder) Write(record Record) {
	if r == nil {
		return
	}
	r.Add(record)
	if trail := record.trail(); trail.Changes {
		_ = r.flush(trail) // it logs, and tries again
	}
}

func (r *Recorder) schedule(trail bus.Trail, q *queue, after time.Duration) {
	if q.due || r.closed {
		return
	}
	q.due = true
	time.AfterFunc(after, func() {
		r.mu.Lock()
		q.due = false
		r.mu.Unlock()
		_ = r.flush(trail) // it logs, and tries again
	})
}

// Flush stores what has been added so far.
func (r *Recorder) Flush() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	trails := slices.Collect(maps.Keys(r.queues))
	r.mu.Unlock()
	errs := make([]error, len(trails))
	var group sync.WaitGroup
	for i, trail := range trails {
		group.Go(func() { errs[i] = r.flush(trail) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// Close stores what is left. After an error some of that is lost.
func (r *Recorder) Close() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	return r.Flush()
}

func (r *Recorder) flush(trail bus.Trail) error {
	r.mu.Lock()
	q := r.queues[trail]
	r.mu.Unlock()
	q.flushing.Lock()
	defer q.flushing.Unlock()

	r.mu.Lock()
	if q.lost > 0 && q.weight < 2*maxPending {
		loss := Record{Time: time.Now().UTC(), Kind: Loss, Outcome: Failed, TeamID: trail.Team,
			Reason: "records came faster than they could be stored", Details: map[string]any{"lost": q.lost}}
		q.push(loss)
		q.lost = 0
	}
	records := q.records
	q.records = nil
	r.mu.Unlock()

	stored, err := r.publish(trail, records)

	freed := 0
	for _, record := range records[:stored] {
		freed += record.weight()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	q.weight -= freed
	if err != nil {
		r.log.Error("audit records are not stored yet", "team", trail.Team, "records", len(records)-stored, "error", err)
		q.records = append(records[stored:], q.records...)
	}
	if err != nil || q.lost > 0 {
		r.schedule(trail, q, time.Second)
	}
	return err
}

// publish returns how many of the records it has stored.
func (r *Recorder) publish(trail bus.Trail, records []Record) (stored int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var batch bytes.Buffer
	encoder := json.NewEncoder(&batch)
	teams, members := map[string]store.Team{}, map[string]store.Member{}
	for i, record := range records {
		team, err := look(ctx, r.store.Teams, teams, record.TeamID)
		if err != nil {
			return stored, err
		}
		member, err := look(ctx, r.store.Members, members, record.MemberID)
		if err != nil {
			return stored, err
		}
		record.Team, record.Member = cmp.Or(record.Team, team.Name), cmp.Or(record.Member, member.Name)
		if err := encoder.Encode(record); err != nil {
			return stored, err
		}
		if batch.Len() >= batchBytes || i == len(records)-1 {
			if err := r.bus.Append(ctx, trail, s2.Encode(nil, batch.Bytes())); err != nil {
				return stored, err
			}
			stored = i + 1
			batch.Reset()
		}
	}
	return stored, nil
}

// look reads a record once. One that is gone leaves only its id to go by.
func look[T any](ctx context.Context, bucket store.Bucket[T], known map[string]T, id string) (T, error) {
	value, ok := known[id]
	if ok || id == "" {
		return value, nil
	}
	value, _, err := bucket.Get(ctx, id)
	known[id] = value
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return value, err
}
