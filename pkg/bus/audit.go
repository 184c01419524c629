package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Trail is one stream of audit records. A team has two of its own, so that its traffic evicts
// neither its changes nor anything of another team's.
type Trail struct {
	Team    string // an id
	Changes bool
}

// Retention bounds each trail. Sizes are in bytes.
type Retention struct {
	Age            time.Duration
	Calls, Changes int64
}

const (
	trailSubjects = "audit.>"
	changesLane   = "changes"
)

func (t Trail) stream(keep Retention) jetstream.StreamConfig {
	lane, size := "calls", keep.Calls
	if t.Changes {
		lane, size = changesLane, keep.Changes
	}
	return jetstream.StreamConfig{
		Name:     "audit_" + lane + "_" + t.Team,
		Subjects: []string{"audit." + lane + "." + t.Team},
		Metadata: map[string]string{"team": t.Team, "lane": lane},
		MaxAge:   keep.Age, MaxBytes: size, Duplicates: min(keep.Age, time.Second),
		DenyDelete: true, DenyPurge: true,
	}
}

// Append returns once a batch is stored. It creates the trail if need be.
func (b *Bus) Append(ctx context.Context, t Trail, keep Retention, batch []byte) error {
	config := t.stream(keep)
	_, err := b.JS.Publish(ctx, config.Subjects[0], batch, jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		if _, err = b.JS.CreateOrUpdateStream(ctx, config); err == nil {
			_, err = b.JS.Publish(ctx, config.Subjects[0], batch)
		}
	}
	return err
}

// Trails lists the trails that exist, each with whether it holds anything.
func (b *Bus) Trails(ctx context.Context) (map[Trail]bool, error) {
	trails := map[Trail]bool{}
	list := b.JS.ListStreams(ctx, jetstream.WithStreamListSubject(trailSubjects))
	for info := range list.Info() {
		trails[Trail{Team: info.Config.Metadata["team"], Changes: info.Config.Metadata["lane"] == changesLane}] = info.State.Msgs > 0
	}
	return trails, list.Err()
}

// Retain applies a retention to the trails that exist, and frees the room reserved for empty ones.
func (b *Bus) Retain(ctx context.Context, keep Retention) error {
	trails, err := b.Trails(ctx)
	for t, used := range trails {
		if used {
			_, failed := b.JS.UpdateStream(ctx, t.stream(keep))
			err = errors.Join(err, failed)
		} else {
			err = errors.Join(err, b.JS.DeleteStream(ctx, t.stream(keep).Name))
		}
	}
	return err
}

// ReadTrail returns a function that gives each batch stored between a time and now, and then nil.
func (b *Bus) ReadTrail(ctx context.Context, t Trail, since time.Time) (func() ([]byte, error), error) {
	stream, err := b.JS.Stream(ctx, t.stream(Retention{}).Name)
	if err != nil {
		return nil, err
	}
	next, last := max(1, stream.CachedInfo().State.FirstSeq), stream.CachedInfo().State.LastSeq
	for end := last + 1; !since.IsZero() && next < end; {
		middle := next + (end-next)/2
		switch msg, err := stream.GetMsg(ctx, middle); {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && msg.Time.Before(since):
			next = middle + 1
		case err != nil:
			return nil, err
		default:
			end = middle
		}
	}
	return func() ([]byte, error) {
		for next <= last {
			msg, err := stream.GetMsg(ctx, next)
			if next++; err == nil {
				return msg.Data, nil
			} else if !errors.Is(err, jetstream.ErrMsgNotFound) { // evicted meanwhile
				return nil, err
			}
		}
		return nil, nil
	}, nil
}
