// Package wait lets time pass, for no longer than a context lasts.
package wait

import (
	"context"
	"iter"
	"time"
)

// For reports whether ctx outlasted a wait.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Every yields the time after each interval, until ctx ends. Intervals that a slow loop misses are dropped.
func Every(ctx context.Context, interval time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ctx.Done():
			case <-ticks:
			}
			if ctx.Err() != nil || !yield(time.Now()) {
				return
			}
		}
	}
}
