// Package bridge carries MCP between a client that speaks in lines and an endpoint that speaks HTTP:
// one of slipway's, or a server's. Messages pass as raw JSON, and one that may have arrived is never sent again.
package bridge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// maxOpen is above what a gateway accepts, so that its refusal comes before reading pauses.
const maxOpen = 2048

// Config says where to bridge.
type Config struct {
	URL, Token string
	In         io.Reader
	Out        io.Writer
	// Warn takes what no request can be told.
	Warn func(error)
	// Server is set unless the endpoint is slipway's.
	Server *Server
}

type bridge struct {
	Config
	http     *http.Client
	reached  atomic.Bool // the endpoint has answered at least once
	endpoint string      // takes what is posted
	session  session
	schemas  sync.Map // of tools' arguments, by tool
	open     sync.Map // its keys are each *call

	calls, streams errgroup.Group
	listening      context.Context // ends the streams
	quit           context.CancelCauseFunc
	writing        sync.Mutex
}

// call is a request that the client may cancel.
type call struct {
	id     string
	cancel context.CancelFunc
}

// Run bridges until the input has ended and its calls are answered, or until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	listening, stopListening := context.WithCancel(ctx)
	b := &bridge{Config: cfg, http: newClient(), endpoint: cfg.URL, listening: listening, quit: quit}
	if cfg.Server != nil {
		b.http = cfg.Server.Client
	}
	defer b.http.CloseIdleConnections()
	b.calls.SetLimit(maxOpen)
	b.streams.SetLimit(maxOpen)

	lines := make(chan string)
	go b.read(ctx, lines)
	if b.overSSE() {
		if err := b.openSSE(); err != nil {
			quit(err)
		}
	}
	b.takeAll(ctx, lines)
	_ = b.calls.Wait() // the groups' functions report for themselves
	stopListening()
	_ = b.streams.Wait()
	b.leave(context.WithoutCancel(ctx))
	if cause, ok := errors.AsType[broken](context.Cause(ctx)); ok {
		return cause.error
	}
	return nil
}

// broken is a cause for which the bridge ends by itself.
type broken struct{ error }

func lostClient(cause error) error { return broken{fmt.Errorf("lost the client: %w", cause)} }

func (b *bridge) read(ctx context.Context, lines chan<- string) {
	defer close(lines)
	in := bufio.NewReaderSize(b.In, 32<<10)
	for {
		line, oversize, err := mcp.ReadLine(in, mcp.MaxMessage)
		switch {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			b.quit(lostClient(err))
			return
		case oversize > 0:
			b.refuseLong(line)
			continue
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return
		}
	}
}

// takeAll does not wait for read when ctx ends, since nothing can interrupt a read of the input.
func (b *bridge) takeAll(ctx context.Context, lines <-chan string) {
	for {
		select {
		case <-ctx.Done():
			return
		case line, more := <-lines:
			if !more {
				return
			}
			b.take(ctx, line)
		}
	}
}

// take acts on one line. Only the handshake holds up the next, which needs its session.
func (b *bridge) take(ctx context.Context, line string) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if line == "" {
		return
	}
	m := mcp.Message{Raw: line}
	var err error
	if !isBatch(m) {
		m, err = mcp.Parse(line)
	}
	switch {
	case err != nil:
		b.write(mcp.Failure(m.ID, err))
	case m.Method == initialized && b.Server != nil:
		if err := b.confirm(ctx); err != nil {
			b.Warn(err)
		}
	case b.overSSE():
		b.start(ctx, &b.calls, m, b.post)
	case m.Method == mcp.Initialize && m.IsRequest():
		b.initialize(ctx, m)
	case m.Method == mcp.Cancelled: // a disconnect ends a modern call, and the notification a legacy one
		b.disconnect(m.Param("requestId").Raw)
		if b.Server == nil || len(b.session.header()) > 0 {
			b.start(ctx, &b.calls, m, b.forward)
		}
	case m.Method == mcp.Listen && m.IsRequest():
		b.start(b.listening, &b.streams, m, b.listen)
	default:
		b.start(ctx, &b.calls, m, b.forward)
	}
}

func isBatch(m mcp.Message) bool { return strings.HasPrefix(m.Raw, "[") }

func (b *bridge) start(ctx context.Context, group *errgroup.Group, m mcp.Message, run func(context.Context, mcp.Message) error) {
	ctx, cancel := context.WithCancel(ctx)
	c := &call{id: m.ID, cancel: cancel}
	if m.IsRequest() {
		b.open.Store(c, nil)
	}
	group.Go(func() error {
		defer b.open.Delete(c)
		defer cancel()
		err := run(ctx, m)
		if err == nil {
			return nil
		}
		b.lost(ctx, err)
		if ctx.Err() == nil {
			b.fail(m, err)
		}
		return nil
	})
}

func (b *bridge) disconnect(id string) {
	for key := range b.open.Range {
		if c := key.(*call); c.id == id {
			c.cancel()
		}
	}
}

// forward sends a message, and passes on all that comes back.
func (b *bridge) forward(ctx context.Context, m mcp.Message) error {
	schema, _ := b.schemas.Load(m.Param("name").Str)
	response, err := b.ask(ctx, m, b.write)
	refused, ok := errors.AsType[*mcp.Error](err)
	if ok && refused.Code == mcp.CodeHeaderMismatch && b.learn(ctx, m, schema) {
		response, err = b.ask(ctx, m, b.write)
	}
	if response.Raw != "" {
		b.session.note(m, response)
		b.write(response.Raw)
	}
	return err
}

func (b *bridge) fail(m mcp.Message, err error) {
	if m.IsRequest() || isBatch(m) {
		b.write(mcp.Failure(m.ID, err))
	} else {
		b.Warn(err)
	}
}

func (b *bridge) write(message string) {
	b.writing.Lock()
	defer b.writing.Unlock()
	if _, err := io.WriteString(b.Out, message+"\n"); err != nil {
		b.quit(lostClient(err))
	}
}

var errTooLong = mcp.Errorf(mcp.CodeInvalidRequest, "a message may have %d MiB at most; send less at once", mcp.MaxMessage>>20)

// refuseLong answers a line by the id at its start or, where the TypeScript SDK puts it, at its end.
func (b *bridge) refuseLong(edges string) {
	id := gjson.Get(edges[:min(len(edges), mcp.LineEdge)], "id").Raw
	if at := strings.LastIndex(edges, `"id"`); id == "" && at >= 0 && gjson.Valid("{"+edges[at:]) {
		id = gjson.Get("{"+edges[at:], "id").Raw
	}
	if !gjson.Valid(id) {
		id = ""
	}
	b.write(mcp.Failure(id, errTooLong))
}
