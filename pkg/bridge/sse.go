package bridge

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// endpointWait is how long an HTTP+SSE stream has to name its endpoint, which is the first thing that it does.
const endpointWait = 5 * time.Second

var errNoEndpoint = errors.New("the server named no endpoint for messages, as HTTP+SSE would")

func (b *bridge) overSSE() bool { return b.Server != nil && b.Server.SSE }

// openSSE opens the stream on which all of an HTTP+SSE server's messages come. It is the session, so the bridge ends with it.
func (b *bridge) openSSE() error {
	ctx, cancel := context.WithCancelCause(b.listening)
	impatient := time.AfterFunc(endpointWait, func() { cancel(errNoEndpoint) })
	defer impatient.Stop()
	named := make(chan string, 1)
	b.streams.Go(func() error {
		cancel(b.readSSE(ctx, named))
		if b.listening.Err() == nil {
			b.quit(broken{context.Cause(ctx)})
		}
		return nil
	})
	select {
	case b.endpoint = <-named:
		return nil
	case <-ctx.Done():
		return broken{context.Cause(ctx)}
	}
}

func (b *bridge) readSSE(ctx context.Context, named chan<- string) error {
	reply, err := b.try(ctx, http.MethodGet, "", http.Header{})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if !isStream(reply) {
		return errNoEndpoint
	}
	_ = readEvents(reply.Body, func(e event) bool { // however it ends, the session has
		switch {
		case e.name == "endpoint" && named != nil:
			if to, err := reply.Request.URL.Parse(strings.TrimSpace(e.data)); err == nil {
				named <- to.String()
				named = nil
			}
		case e.name != "" && e.name != "message":
		case e.tooLong:
			b.refuseLong(e.data)
		default:
			b.write(e.data)
		}
		return true
	})
	return errors.New("the server closed its event stream")
}

// post sends a message to an HTTP+SSE server, whose answer comes on the stream.
func (b *bridge) post(ctx context.Context, m mcp.Message) error {
	reply, err := b.try(ctx, http.MethodPost, m.Raw, http.Header{})
	if err != nil {
		return err
	}
	return reply.Body.Close()
}
