package bus

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// TailLog passes emit, in one batch, the last lines of those written since a time.
func (b *Bus) TailLog(ctx context.Context, log Log, since time.Time, count int, emit func([]Line) error) error {
	return b.tailLog(ctx, log, since, count, new(uint64), emit)
}

// tailLog sets last to the number of the log's last message. A stream can only be read forwards and has other logs
// in between, so it reads one window after another, each before the last. It widens them while they hold little, and
// narrows one that holds much more than it has read so far.
func (b *Bus) tailLog(ctx context.Context, log Log, since time.Time, count int, last *uint64, emit func([]Line) error) error {
	first, newest, err := b.logEnds(ctx, log)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return emit(nil)
	}
	if err != nil {
		return err
	}
	var lines []Line
	if err := json.Unmarshal(newest.Data, &lines); err != nil {
		return err
	}
	*last = newest.Sequence
	end := newest.Sequence // the window is the width numbers before it
	width := uint64(1)
	read := uint64(1) // messages
	for end > first && len(lines) < count && !lines[0].Time.Before(since) {
		width = min(width, end-first)
		consumer, err := b.openLog(ctx, log, end-width, time.Time{})
		if err != nil {
			return err
		}
		pending := consumer.CachedInfo().NumPending
		held := min(width, pending-min(pending, read)) // of the log's messages, by the window
		switch {
		case held > 8+3*read:
			width /= 2
		case held == 0:
			end -= width
			width *= 8
		default:
			var earlier []Line
			err = consume(ctx, consumer, false, func(number uint64, batch []Line) (bool, error) {
				if number < end {
					earlier = append(earlier, batch...)
					read++
				}
				return number+1 < end, nil
			})
			lines = append(earlier, lines...)
			end -= width
			width *= 3
		}
		b.closeLog(ctx, consumer)
		if err != nil {
			return err
		}
	}
	lines = slices.DeleteFunc(lines, func(line Line) bool { return line.Time.Before(since) })
	return emit(lines[max(0, len(lines)-count):])
}

// logEnds returns the number of a log's first message, and its last message.
func (b *Bus) logEnds(ctx context.Context, log Log) (first uint64, last *jetstream.RawStreamMsg, err error) {
	err = Tell(ctx, func(ctx context.Context) error {
		stream, err := b.JS.Stream(ctx, logs)
		if err != nil {
			return err
		}
		oldest, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(string(log)))
		if err != nil {
			return err
		}
		first = oldest.Sequence
		last, err = stream.GetLastMsgForSubject(ctx, string(log))
		return err
	})
	return first, last, err
}
