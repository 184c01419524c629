package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	quietFor     = 250 * time.Millisecond
	quietBytes   = 128 << 10 // allocated in that time
	burstBytes   = 4 << 20
	ballastBytes = 24 << 20
)

// returnMemory gives the system back what a burst of work took, once that is over. Go by itself keeps
// it for minutes, and a deploy or a large result takes many times what an idle platform needs.
func returnMemory(ctx context.Context) {
	// Never touched, so it takes no memory. With a heap of a few megabytes, Go would collect many times a second under load.
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var seen, returned uint64
	for range wait.Every(ctx, quietFor) {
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
