package spawner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/wait"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

// partingGrace is how long a new process waits for an old one that has left nothing in /data so far.
const partingGrace = 500 * time.Millisecond

// start is the one attempt under way to give an instance a process. All calls wait for the same one.
type start struct {
	ctx    context.Context
	cancel func()
	done   chan struct{}
	err    error // none if it was called off

	wanted chan struct{} // closed once a call is waiting
	want   func()
}

func (s *start) wait(ctx context.Context) error {
	s.want()
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// wake returns the start under way, or begins one. A server that knows both eras is spoken to in the one given.
func (i *instance) wake(modern bool) *start {
	previous := i.starting
	if previous != nil && previous.ctx.Err() == nil {
		return previous
	}
	s := &start{done: make(chan struct{}), wanted: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(i.ctx)
	s.want = sync.OnceFunc(func() { close(s.wanted) })
	i.starting = s
	server, own := i.want, i.ownVariables()
	notBefore := i.crashes.next()
	i.tasks.Go(func() {
		if previous != nil {
			<-previous.done
		}
		wait.For(s.ctx, time.Until(notBefore))
		p, err := i.start(s, server, own, modern)
		i.started(s, p, err, modern)
	})
	return s
}

// start returns a process that has shaken hands. With an error, any process that it returns is to be stopped.
func (i *instance) start(s *start, server *deployment.Server, own map[string]string, modern bool) (*process, error) {
	if err := i.takeSeat(s.ctx); err != nil {
		return nil, err
	}
	if err := i.takeData(s); err != nil {
		return nil, err
	}
	if i.handOver(s.ctx, server.Live.Release.Runtime) {
		return nil, s.ctx.Err()
	}
	if err := i.claimData(s.ctx); err != nil {
		return nil, err
	}
	p, err := i.launch(s.ctx, launch{
		server: server, pointer: server.Live, data: i.data, log: bus.RunLog(i.server, i.member),
		heard: i.heard, hold: i.hold, member: i.member, own: own,
	})
	if err != nil {
		return nil, err
	}
	if !i.term.holds() { // the lease lapsed too early to kill this one
		p.abort("its node no longer holds it")
	}
	if _, err := p.shakeHands(s.ctx, asAtTheGate(server.Live.Handshake, modern, i.Limits.Handshake), nil); err != nil {
		return p, err
	}
	i.remember(s.ctx, p, own)
	p.peer.Subscribe(s.ctx, func() []string { return i.subscriptions("") })
	return p, nil
}

// asAtTheGate looks for a process only where the gate found it, and greets it in an era that it knew there.
func asAtTheGate(known deployment.Handshake, preferModern bool, limit time.Duration) *search {
	greet := func(ctx context.Context, with *peer.Peer) (_ deployment.Handshake, err error) {
		if known.Legacy == "" || known.Modern != "" && preferModern {
			_, err = with.Discover(ctx)
		} else {
			_, err = with.Initialize(ctx)
		}
		return known, err
	}
	return &search{greet: greet, limit: limit, transport: known.Start.Transport, known: known.Start, exact: true}
}

// takeData waits until no earlier process has anything in /data. Their time is cut short once a call is waiting.
func (i *instance) takeData(s *start) error {
	i.mu.Lock()
	earlier := slices.Collect(maps.Keys(i.processes))
	i.mu.Unlock()
	grace := time.After(partingGrace)
	wanted := s.wanted // nil once it has been closed
	for len(earlier) > 0 && s.ctx.Err() == nil {
		select {
		case <-earlier[0].gone:
			earlier = earlier[1:]
		case <-grace:
			if isEmpty(i.data) {
				return nil
			}
		case <-wanted:
			wanted = nil
		case <-s.ctx.Done():
		}
		if wanted == nil && !isEmpty(i.data) {
			for _, p := range earlier {
				p.stopAfter(i.Limits.DataDrain)
			}
		}
	}
	return s.ctx.Err()
}

// started gives the instance its process, or the waiting calls their error.
func (i *instance) started(s *start, p *process, err error, modern bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	defer close(s.done)
	defer s.cancel()
	if i.starting == s {
		i.starting = nil
	}
	full, refused := errors.AsType[teamFull](err)
	switch {
	case s.ctx.Err() != nil: // it was called off, and the calls choose again
	case refused:
		s.err = full.error
	case job.IsSetback(err): // no crash of the server's, so the next call tries again at once
		s.err = mcp.Errorf(mcp.CodeUnavailable, "slipway could not start %s: %v; try again", i.want.Name, err)
		i.Log.Warn("a start met a fault of the platform's", "server", i.want.Name, "error", err)
	case err != nil:
		s.err = mcp.Errorf(mcp.CodeUnavailable, "%s did not start: %v", i.want.Name, err)
		i.crashed(causeStart, fmt.Sprint(err), modern)
	default:
		i.current = p
		p.used = time.Now()
	}
	if p != nil {
		i.processes[p] = true
		if p != i.current {
			p.stop()
		}
		i.tasks.Go(func() { i.watch(p) })
	}
	i.report()
}

// hold keeps a process that is in use for longer.
func (i *instance) hold(p *process) (release func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.use(p)
	return func() { i.release(p, true) }
}
