package bridge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// reopenPause is the least time between the end of a stream and its next opening.
const reopenPause = 250 * time.Millisecond

// resumed asks the gateway to say that every list may have changed while a stream was down.
func resumed() http.Header { return http.Header{"Last-Event-Id": {"0"}} }

// follow keeps a legacy session's stream of changes open. It calls tried after each attempt to open it.
func (b *bridge) follow(tried func()) {
	extra := http.Header{}
	for {
		reply, err := b.send(b.listening, http.MethodGet, mcp.Message{}, extra)
		tried()
		if err == nil {
			_, _ = b.receive(reply, mcp.Message{}, b.write) // however it ends, it is opened again
			reply.Body.Close()
		} else if !passing(err) {
			b.Warn(fmt.Errorf("no longer listening for changes: %w", err))
			return
		}
		if !wait.For(b.listening, reopenPause) {
			return
		}
		extra = resumed()
	}
}

// listen keeps a modern client's subscriptions/listen open until it has a response.
func (b *bridge) listen(ctx context.Context, m mcp.Message) error {
	acknowledged := false
	emit := func(message string) {
		again := acknowledged && mcp.Trusted(message).Method == mcp.Acknowledged
		acknowledged = true
		if !again {
			b.write(message)
		}
	}
	extra := http.Header{}
	for {
		var response mcp.Message
		reply, err := b.send(ctx, http.MethodPost, m, extra)
		if err == nil {
			response, err = b.receive(reply, m, emit)
			reply.Body.Close()
		}
		if err == nil {
			b.write(response.Raw)
			return nil
		}
		if b.Server == nil {
			extra = resumed()
		}
		if !acknowledged || !passing(err) || !wait.For(ctx, reopenPause) {
			return err
		}
	}
}

// passing reports whether a stream is worth opening again.
func passing(err error) bool {
	refused, answered := errors.AsType[*mcp.Error](err)
	_, absent := errors.AsType[absence](err)
	return !answered || absent || refused.Code == mcp.CodeInterrupted || refused.Code == mcp.CodeTooMany
}
