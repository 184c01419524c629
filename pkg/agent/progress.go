package agent

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// repeatEvery is well within the minute of silence after which clients and proxies give up, which would cancel the deploy.
const repeatEvery = 15 * time.Second

// report passes notify each phase, and the last one again while it lasts, until phases is closed.
func report(phases <-chan string, notify func(count int, phase string)) {
	var last string
	for count := 1; ; count++ {
		select {
		case phase, open := <-phases:
			if !open {
				return
			}
			last = phase
		case <-time.After(repeatEvery):
		}
		notify(count, last)
	}
}

// progress takes the phases of a call, for a client that asked to hear them. All are sent once end returns.
func progress(ctx context.Context, call *mcp.CallToolRequest) (_ chan<- string, end func()) {
	phases, sent := make(chan string), make(chan struct{})
	go func() {
		defer close(sent)
		report(phases, func(count int, phase string) {
			if token := call.Params.GetProgressToken(); token != nil { // a client that has left ends ctx too
				_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(count), Message: phase})
			}
		})
	}()
	return phases, func() { close(phases); <-sent }
}
