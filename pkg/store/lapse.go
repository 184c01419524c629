package store

import (
	"context"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// trustFor is how long a watch may be behind and still be sure to hear of every deletion.
const trustFor = sweepAfter / 4

// lapsed reports whether a deletion's marker may have come and been swept while the watch was cut off. It goes by the
// wall clock, which also runs while a machine is suspended.
func (w *watch) lapsed() bool { return time.Since(w.asOf.Round(0)) > w.trustFor }

// settle marks a watch as current: it has heard all that the bucket had when it asked. One that lapsed first passes on
// the deletions that it missed.
func (w *watch) settle(ctx context.Context, asked time.Time) error {
	if w.lapsed() {
		gone, err := w.gone(ctx, w.held())
		if err != nil {
			return errBroken
		}
		for _, key := range gone {
			if err := w.fn(rawEntry{Key: key, Revision: w.heard, Deleted: true}); err != nil {
				return err
			}
		}
	}
	w.asOf = asked
	return w.current(asked)
}

// gone returns those keys of which the leader has no trace.
func (b rawBucket) gone(ctx context.Context, keys []string) (gone []string, err error) {
	stream, err := bus.Ask(ctx, b.stream)
	if err != nil {
		return nil, err
	}
	stored, err := subjectsOf(ctx, stream, b.subject(">"))
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if stored[b.subject(key)] > 0 {
			continue
		}
		last, err := b.last(ctx, key) // the list may have missed it
		if err != nil {
			return nil, err
		}
		if last.Sequence == 0 {
			gone = append(gone, key)
		}
	}
	return gone, nil
}
