package bus

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const logs = "logs"

// Log names one log, or with a wildcard several.
type Log string

// BuildLog is a deployment's log, from the fetch to the gate.
func BuildLog(server, deployment string) Log { return Log("log." + server + ".build." + deployment) }

// RunLog is what an instance's processes printed. The member "*" reads every member's.
func RunLog(server, member string) Log { return Log("log." + server + ".run." + member) }

// ServerLogs is every log of a server.
func ServerLogs(server string) Log { return Log("log." + server + ".>") }

// Line is one line of a log. Its text is untrusted.
type Line struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// A message is a batch of lines, so a log holds about 32 MB of text at most.
func logStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              logs,
		Subjects:          []string{"log.>"},
		MaxMsgsPerSubject: 2000,
		MaxAge:            30 * 24 * time.Hour,
		MaxBytes:          1 << 30,
	}
}

// ReadLog passes emit each batch of lines that was written between a time and now.
func (b *Bus) ReadLog(ctx context.Context, log Log, since time.Time, emit func([]Line) error) error {
	return b.readLog(ctx, log, false, &logReader{since: since, emit: emit})
}

// FollowLog is ReadLog for a log that will end. It follows the log until wait returns, and then
// passes emit the rest. Unless tail is 0, it begins as TailLog does.
func (b *Bus) FollowLog(ctx context.Context, log Log, since time.Time, tail int, wait func(context.Context) error, emit func([]Line) error) error {
	r := &logReader{since: since, emit: emit}
	if tail > 0 {
		if err := b.tailLog(ctx, log, since, tail, &r.last, emit); err != nil {
			return err
		}
	}
	following, stop := context.WithCancel(ctx)
	waited := make(chan error)
	go func() {
		err := wait(following)
		stop()
		waited <- err
	}()
	err := b.readLog(following, log, true, r)
	stopped := following.Err() != nil
	stop()
	waitErr := <-waited
	if !stopped {
		return err
	}
	if waitErr != nil {
		return waitErr
	}
	return b.readRest(ctx, log, r)
}

// logReader passes on the lines since a time, and keeps its place.
type logReader struct {
	since time.Time
	last  uint64 // the number of the message that it had last
	emit  func([]Line) error
}

func (r *logReader) take(number uint64, lines []Line) (more bool, err error) {
	for len(lines) > 0 && lines[0].Time.Before(r.since) {
		lines = lines[1:]
	}
	r.last = number
	return true, r.emit(lines)
}

func (b *Bus) readLog(ctx context.Context, log Log, follow bool, r *logReader) error {
	consumer, err := b.openLog(ctx, log, r.last+1, r.since)
	if err != nil {
		return err
	}
	defer b.closeLog(ctx, consumer)
	return consume(ctx, consumer, follow, r.take)
}

// readRest asks the leader for one message after another. There are few, and in a cluster a consumer is slow to make,
// and may be on a replica that lacks the last.
func (b *Bus) readRest(ctx context.Context, log Log, r *logReader) error {
	stream, err := Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { return b.JS.Stream(ctx, logs) })
	if err != nil {
		return err
	}
	for r.last < stream.CachedInfo().State.LastSeq {
		msg, err := Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, r.last+1, jetstream.WithGetMsgSubject(string(log)))
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		var lines []Line
		if err := json.Unmarshal(msg.Data, &lines); err != nil {
			return err
		}
		if _, err := r.take(msg.Sequence, lines); err != nil {
			return err
		}
	}
	return nil
}

// openLog begins at a message, or if that is the stream's first, at a time.
func (b *Bus) openLog(ctx context.Context, log Log, number uint64, since time.Time) (jetstream.Consumer, error) {
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{string(log)}, InactiveThreshold: 10 * time.Second}
	if number > 1 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, number
	} else if !since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	return Ask(ctx, func(ctx context.Context) (jetstream.Consumer, error) { return b.JS.OrderedConsumer(ctx, logs, config) })
}

// closeLog frees a consumer early, as a stream may have only so many.
func (b *Bus) closeLog(ctx context.Context, consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(ctx, TryTimeout)
	defer cancel()
	if info := consumer.CachedInfo(); info != nil {
		_ = b.JS.DeleteConsumer(ctx, logs, info.Name) // or it expires
	}
}

// consume passes take each message while that wants more. Unless it follows, it ends with those that there were at first.
func consume(ctx context.Context, consumer jetstream.Consumer, follow bool, take func(number uint64, lines []Line) (more bool, err error)) error {
	left := consumer.CachedInfo().NumPending // a log that keeps growing must not keep its reader
	if !follow && left == 0 {
		return nil
	}
	// A request can reach a server before the news of its consumer, and is only sent again after two missed heartbeats.
	batches, err := consumer.Messages(jetstream.PullMaxMessages(64), jetstream.PullHeartbeat(500*time.Millisecond))
	if err != nil {
		return err
	}
	defer batches.Stop()
	for ; follow || left > 0; left-- {
		msg, err := batches.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		var lines []Line
		if err := json.Unmarshal(msg.Data(), &lines); err != nil {
			return err
		}
		more, err := take(meta.Sequence.Stream, lines)
		if err != nil || !more || !follow && meta.NumPending == 0 {
			return err
		}
	}
	return nil
}

// DeleteLog frees a log.
func (b *Bus) DeleteLog(ctx context.Context, log Log) error {
	return Tell(ctx, func(ctx context.Context) error {
		stream, err := b.JS.Stream(ctx, logs)
		if err != nil {
			return err
		}
		return stream.Purge(ctx, jetstream.WithPurgeSubject(string(log)))
	})
}
