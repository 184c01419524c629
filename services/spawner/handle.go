package spawner

import (
	"cmp"
	"context"
	"errors"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

const maxErrorSize = 2 << 10

// waiter is a legacy client's request, which only a message of that client's cancels.
type waiter struct {
	connection, id string
	cancel         context.CancelCauseFunc
}

// cancellation is such a message's reason.
type cancellation string

func (c cancellation) Error() string { return string(c) }

// handle takes one message from a client.
func (i *instance) handle(ctx context.Context, call relay.Call, emit func(string) error) (string, error) {
	if !i.term.holds() {
		return "", relay.ErrRefused
	}
	if err := i.catchUp(ctx, call.Revision); err != nil {
		return "", err
	}
	client, m := call.Client, call.Message
	switch {
	case !m.IsRequest():
		i.pass(client, m)
		return "", nil
	case m.Method == mcp.Listen:
		return "", i.listen(ctx, client, m, emit)
	case m.Method == mcp.Subscribe || m.Method == mcp.Unsubscribe:
		return i.subscribe(ctx, client, m)
	case mcp.Remembered(m):
		return i.list(ctx, client, m, emit), nil
	case client.Modern:
		return i.call(ctx, client, m, emit)
	}
	ctx, forget := i.cancellable(ctx, client, m)
	defer forget()
	response, err := i.call(ctx, client, m, emit)
	if _, cancelled := errors.AsType[cancellation](err); cancelled {
		return "", nil
	}
	return response, err
}

// catchUp makes sure that a caller who knows of a new release is never served by the old one.
func (i *instance) catchUp(ctx context.Context, revision uint64) error {
	i.mu.Lock()
	behind := i.revision < revision
	i.mu.Unlock()
	if !behind {
		return nil
	}
	server, err := i.servers.Get(ctx, i.server, revision)
	if err == nil {
		i.follow(server)
	}
	return err
}

// call runs a request once. It moves on to the next process only if the last never got any of it.
func (i *instance) call(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) (string, error) {
	for {
		p, err := i.acquire(ctx, client, m)
		if err != nil {
			return "", err
		}
		response, err := p.peer.Call(ctx, client, m, emit)
		if len(response) < maxErrorSize { // most SDKs put a tool's exception in its result, and log nothing
			p.advise(response)
		}
		unsent, ended := errors.Is(err, peer.ErrNotSent), errors.Is(err, peer.ErrEnded)
		if unsent || ended {
			<-p.gone
			i.exited(p)
			err = mcp.Errorf(mcp.CodeInterrupted, "the server ended during the call: %s", p.epitaph)
		}
		if i.release(p, true); unsent {
			continue
		}
		if err == nil && i.recordData(ctx) != nil {
			return "", mcp.Errorf(mcp.CodeInterrupted, "the call ran, but the server's node could not record that it has data, which may be lost")
		}
		return response, err
	}
}

func (i *instance) cancellable(ctx context.Context, client mcp.Client, m mcp.Message) (_ context.Context, forget func()) {
	w := &waiter{connection: client.Connection, id: m.ID}
	ctx, w.cancel = context.WithCancelCause(ctx)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.waiting[w] = true
	return ctx, func() {
		w.cancel(nil)
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.waiting, w)
	}
}

// pass delivers a client's response or notification. Neither wakes anything.
func (i *instance) pass(client mcp.Client, m mcp.Message) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch p := i.current; {
	case m.Method == "":
		for p := range i.processes {
			p.peer.Answer(client, m)
		}
	case m.Method == mcp.Cancelled:
		for w := range i.waiting {
			if w.connection == client.Connection && w.id == m.Param("requestId").Raw {
				w.cancel(cancellation(cmp.Or(m.Param("reason").Str, "the client cancelled the call")))
			}
		}
	case p != nil && !p.frozen.Load():
		p.peer.Notify(m)
	}
}
