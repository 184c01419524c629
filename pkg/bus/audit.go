package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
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
	trailSubject  = "trail" // where control is asked to create one
	changesLane   = "changes"
)

func (b *Bus) trailStream(t Trail, keep Retention) jetstream.StreamConfig {
	lane, size := "calls", keep.Calls
	if t.Changes {
		lane, size = changesLane, keep.Changes
	}
	return jetstream.StreamConfig{
		Name:     "audit_" + lane + "_" + t.Team,
		Subjects: []string{"audit." + lane + "." + t.Team},
		Metadata: map[string]string{"team": t.Team, "lane": lane},
		MaxAge:   keep.Age, MaxBytes: size, Duplicates: min(keep.Age, time.Second),
		Replicas: b.Replicas(), DenyDelete: true, DenyPurge: true,
	}
}

// Append returns once a batch is stored. It has the trail created if need be.
func (b *Bus) Append(ctx context.Context, t Trail, batch []byte) error {
	subject := b.trailStream(t, Retention{}).Subjects[0]
	_, err := b.JS.Publish(ctx, subject, batch, jetstream.WithRetryAttempts(0))
	if !errors.Is(err, jetstream.ErrNoStreamResponse) {
		return err
	}
	request, err := json.Marshal(t)
	if err != nil {
		return err
	}
	reply, err := b.Conn.RequestWithContext(ctx, trailSubject, request)
	if err != nil {
		return fmt.Errorf("control did not create the team's stream: %w", err)
	} else if len(reply.Data) > 0 {
		return errors.New(string(reply.Data))
	}
	_, err = b.JS.Publish(ctx, subject, batch)
	return err
}

// Retain applies a retention to the trails that exist, and creates those that are asked for while the bus is open.
// Only control may.
func (b *Bus) Retain(ctx context.Context, keep Retention) error {
	trails, err := b.Trails(ctx)
	for t, used := range trails {
		var failed error
		if config := b.trailStream(t, keep); used {
			_, failed = b.JS.UpdateStream(ctx, config)
		} else if b.Replicas() == 1 { // to free the room that it reserves; in a cluster, someone may be about to append
			failed = b.JS.DeleteStream(ctx, config.Name)
		}
		err = errors.Join(err, failed)
	}
	_, failed := b.Conn.QueueSubscribe(trailSubject, string(Control), func(request *nats.Msg) {
		var t Trail
		var reason []byte
		err := json.Unmarshal(request.Data, &t)
		if err == nil {
			_, err = b.JS.CreateOrUpdateStream(context.WithoutCancel(ctx), b.trailStream(t, keep))
		}
		if err != nil {
			reason = []byte(err.Error())
		}
		_ = request.Respond(reason) // the recorder asks again
	})
	return errors.Join(err, failed)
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

// TrailReader reads the batches that a trail had when it was opened. They are numbered from 1, and evicted oldest first.
type TrailReader struct {
	stream      jetstream.Stream
	first, Last uint64
}

// OpenTrail takes a trail that does not exist yet for an empty one.
func (b *Bus) OpenTrail(ctx context.Context, t Trail) (*TrailReader, error) {
	stream, err := Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := b.JS.Stream(ctx, b.trailStream(t, Retention{}).Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) { // which Ask would wait out
			return nil, nil
		}
		return stream, err
	})
	if stream == nil {
		return &TrailReader{first: 1}, err
	}
	state := stream.CachedInfo().State
	return &TrailReader{stream: stream, first: max(1, state.FirstSeq), Last: state.LastSeq}, nil
}

// Batch returns a batch and when it was stored, or zero values if there is no such one.
func (r *TrailReader) Batch(ctx context.Context, number uint64) ([]byte, time.Time, error) {
	if number < r.first || number > r.Last {
		return nil, time.Time{}, nil
	}
	msg, err := Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return r.stream.GetMsg(ctx, number) })
	if errors.Is(err, jetstream.ErrMsgNotFound) { // evicted meanwhile
		return nil, time.Time{}, nil
	} else if err != nil {
		return nil, time.Time{}, err
	}
	return msg.Data, msg.Time, nil
}

// Find returns the number of the first batch that was not stored before a time.
func (r *TrailReader) Find(ctx context.Context, since time.Time) (uint64, error) {
	next := r.first
	for end := r.Last + 1; since.After(time.Time{}) && next < end; {
		middle := next + (end-next)/2
		_, stored, err := r.Batch(ctx, middle)
		if err != nil {
			return 0, err
		}
		if stored.Before(since) {
			next = middle + 1
		} else {
			end = middle
		}
	}
	return next, nil
}
