package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Scan passes fn what a stream holds on some subjects after a sequence number, as far as it went when the scan began, and
// returns that end. It asks the leader for one message at a time, so it misses nothing and holds no more than that.
func (b *Bus) Scan(ctx context.Context, name, subjects string, after uint64, fn func(*jetstream.RawStreamMsg) error) (end uint64, err error) {
	stream, err := Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { return Leader(ctx, b.JS, name) })
	if err != nil {
		return 0, err
	}
	for end = stream.CachedInfo().State.LastSeq; after < end; {
		msg, err := Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subjects))
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && msg.Sequence > end {
			break
		} else if err != nil {
			return 0, err
		}
		if err := fn(msg); err != nil {
			return 0, err
		}
		after = msg.Sequence
	}
	return end, nil
}

// Leader asks a stream's leader how it stands. While there is none, a replica that lags may answer.
func Leader(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if info := stream.CachedInfo(); info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, nats.ErrNoResponders
	}
	return stream, nil
}

// history names the streams that a backup holds. The others hold only nudges.
func (b *Bus) history(ctx context.Context) (streams []string, err error) {
	trails, err := b.Trails(ctx)
	for t := range trails {
		streams = append(streams, b.trailStream(t, Retention{}).Name)
	}
	return append(streams, logs), err
}

// ScanHistory passes fn every batch of the logs and of the audit.
func (b *Bus) ScanHistory(ctx context.Context, fn func(subject string, at time.Time, batch []byte) error) error {
	streams, err := b.history(ctx)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		_, err := b.Scan(ctx, stream, ">", 0, func(msg *jetstream.RawStreamMsg) error { return fn(msg.Subject, msg.Time, msg.Data) })
		if err != nil {
			return err
		}
	}
	return nil
}

// RestoreHistory stores a batch from ScanHistory. It is stored as of now, which readers allow for: they take the time
// of storing only as a bound, and filter by the times inside. Control gives a trail its retention when it starts.
func (b *Bus) RestoreHistory(ctx context.Context, subject string, at time.Time, batch []byte) error {
	parts := strings.Split(subject, ".")
	isTrail := parts[0] == "audit" && len(parts) == 3
	switch {
	case !isTrail && parts[0] != "log":
		return fmt.Errorf("%.100q is neither a log nor an audit trail", subject)
	case !isTrail && time.Since(at) > logStream().MaxAge:
		return nil
	}
	_, err := b.JS.Publish(ctx, subject, batch, jetstream.WithRetryAttempts(0))
	if isTrail && errors.Is(err, jetstream.ErrNoStreamResponse) {
		trail := Trail{Team: parts[2], Changes: parts[1] == changesLane}
		if _, err := b.JS.CreateStream(ctx, b.trailStream(trail, Retention{})); err != nil {
			return err
		}
		_, err = b.JS.Publish(ctx, subject, batch)
	}
	return err
}

// DeleteHistory deletes the streams of the logs and of the audit.
func (b *Bus) DeleteHistory(ctx context.Context) error {
	streams, err := b.history(ctx)
	for _, stream := range streams {
		if failed := b.JS.DeleteStream(ctx, stream); !errors.Is(failed, jetstream.ErrStreamNotFound) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
