package spawner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

// maxErrorSize is the size from which a response is not searched for a read-only error.
const maxErrorSize = 2 << 10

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
		if errors.Is(err, peer.ErrNotSent) || errors.Is(err, peer.ErrEnded) {
			<-p.gone
			i.exited(p) // before the release, so that it counts as a crash with a call in flight
		}
		i.release(p, true)

		switch {
		case errors.Is(err, peer.ErrNotSent):
			continue
		case errors.Is(err, peer.ErrEnded):
			return "", mcp.Errorf(mcp.CodeInterrupted, "the server ended during the call: %s", p.epitaph)
		case err == nil && i.recordData(ctx) != nil:
			return "", mcp.Errorf(mcp.CodeInterrupted, "the call ran, but the server's node could not record that it has data, which may be lost")
		}
		return response, err
	}
}

// acquire returns a process that suits the client, starting one if need be. It stays until release.
func (i *instance) acquire(ctx context.Context, client mcp.Client, m mcp.Message) (*process, error) {
	i.seat.callers.Add(1)
	defer i.seat.callers.Add(-1)
	began := time.Now()
	var wokenFrom deployment.InstanceState
	for {
		i.mu.Lock()
		p, starting, err := i.choose(client, m)
		if p != nil {
			if p.frozen.Load() {
				wokenFrom = deployment.Frozen
			}
			i.use(p)
		}
		i.mu.Unlock()
		if p != nil && wokenFrom != "" {
			i.observeWake(wokenFrom, began)
		}
		if starting == nil {
			return p, err
		}
		wokenFrom = deployment.Dormant
		if err := starting.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// choose returns the process for a request, or the start to wait for, or why there is neither.
func (i *instance) choose(client mcp.Client, m mcp.Message) (*process, *start, error) {
	if i.ctx.Err() != nil || !i.term.holds() {
		return nil, nil, relay.ErrRefused
	}
	if client.Modern { // it may be coming back with an answer, even to a process that is draining
		for p := range i.processes {
			if p.peer.Awaits(m) {
				return p, nil, nil
			}
		}
	}
	if err := i.want.Unavailable(); err != nil {
		return nil, nil, err
	}
	if err := i.lacking(); err != nil {
		return nil, nil, err
	}
	if p := i.current; p != nil && p.suits(client) {
		return p, nil, nil
	}
	if i.crashes.exhausted(time.Now()) {
		return nil, nil, fmt.Errorf("%s crashed %d times in %v; it is tried again in %v, or on slipway restart %[1]s. Last time %[5]s",
			i.want.Name, maxCrashes, crashWindow, time.Until(i.crashes.next()).Round(time.Second), i.crashes.reason)
	}
	if i.current != nil { // which speaks the wrong era
		i.retire(i.Limits.Drain)
	}
	return nil, i.wake(client.Modern), nil
}

// use keeps a process awake until release.
func (i *instance) use(p *process) {
	p.calls++
	if p.frozen.Load() {
		i.thaw(p)
	}
}

// release ends a use of a process. Only work counts against its idleness.
func (i *instance) release(p *process, work bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if work {
		p.used = time.Now()
	}
	p.calls--
	if p.calls == 0 && p != i.current {
		p.stop()
	}
}

// waiter is a legacy client's request, which only a message of that client's cancels.
type waiter struct {
	connection, id string
	cancel         context.CancelCauseFunc
}

// cancellation is such a message's reason.
type cancellation string

func (c cancellation) Error() string { return string(c) }

// cancellable lets a legacy client's later message end ctx.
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
	switch {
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
	case i.awake() != nil:
		i.current.peer.Notify(m)
	}
}
