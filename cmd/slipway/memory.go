package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	quietFor   = 250 * time.Millisecond
	quietBytes = 128 << 10 // allocated in that time
	burstBytes = 4 << 20
)

// returnMemory gives the system back what a burst of work took, once that is over. Go by itself keeps
// it for minutes, and a deploy or a large result takes many times what an idle platform needs.
func returnMemory(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var seen, returned uint64
	for ticks := time.Tick(quietFor); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-seen < quietBytes && now-returned > burstBytes {
			debug.FreeOSMemory()
			debug.FreeOSMemory() // pools are emptied by the second collection
			returned = now
		}
		seen = now
	}
}
