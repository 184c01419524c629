package spawner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/services/spawner/link"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

// exitGrace is how long a process whose link has broken has to show that it is exiting.
const exitGrace = time.Second

// greeter shakes hands with a peer, and returns the eras that this shows.
type greeter func(context.Context, *peer.Peer) (deployment.Handshake, error)

// search says where a process may be found to speak MCP.
type search struct {
	greet     greeter
	limit     time.Duration
	transport string // any, if empty
	// known is tried first, and if exact, alone.
	known deployment.Start
	exact bool
	// stalled is called while a port is open and refuses everything.
	stalled func()

	refusal atomic.Pointer[string] // the most telling that a port has given
	told    atomic.Bool            // that refusal says more than "not here"
}

// contact is a handshake that has ended, well or badly.
type contact struct {
	deployment.Handshake
	link *link.Link // none on stdio
	err  error
}

// connect gives the process the peer of the first handshake to be completed.
func (p *process) connect(ctx context.Context, s *search) (deployment.Handshake, error) {
	ctx, cancel := context.WithCancel(ctx)
	var trying sync.WaitGroup
	defer trying.Wait()
	defer cancel()
	contacts := make(chan contact)
	offer := func(c contact) {
		select {
		case contacts <- c:
		case <-ctx.Done():
			if c.link != nil {
				_ = c.link.Close()
			}
		}
	}
	if p.remote != nil {
		trying.Go(func() { offer(p.dialRemote(ctx, s)) })
	}
	if p.remote == nil && !overHTTP(s.transport) {
		trying.Go(func() {
			shaken, err := s.greet(ctx, p.stdio)
			shaken.Start.Transport = deployment.Stdio
			offer(contact{Handshake: shaken, err: err})
		})
	}
	if p.remote == nil && s.transport != deployment.Stdio {
		trying.Go(func() { p.watchPorts(ctx, s, offer) })
	}
	select {
	case c := <-contacts:
		if c.link != nil {
			p.adopt(c.link)
		}
		return c.Handshake, c.err
	case <-p.Done():
		return deployment.Handshake{}, peer.ErrEnded
	case <-ctx.Done():
		return deployment.Handshake{}, ctx.Err()
	}
}

func overHTTP(transport string) bool {
	return transport == deployment.HTTP || transport == deployment.SSE
}

// try shakes hands over a new link, which it closes if that fails.
func (p *process) try(ctx context.Context, s *search, target link.Target, start deployment.Start) (contact, link.Outcome) {
	target.SSE, target.Mask = start.Transport == deployment.SSE, p.output.Mask
	l := link.Open(target, p.peering)
	shaken, err := s.greet(ctx, l.Peer)
	if err != nil {
		if broke := l.Close(); broke != nil {
			err = broke
		}
		return contact{err: err}, l.First()
	}
	shaken.Start = start
	return contact{Handshake: shaken, link: l}, l.First()
}

// adopt has calls go over a link. From then on neither it nor the process outlasts the other.
func (p *process) adopt(l *link.Link) {
	p.peer = l.Peer
	p.link.Store(l)
	go func() {
		select {
		case <-p.Done():
		case <-l.Ended():
			if p.remote == nil {
				select {
				case <-p.Done():
					return
				case <-time.After(exitGrace):
				}
			}
			p.abort(p.output.Mask(fmt.Sprint(l.Close())))
		}
		_ = l.Close()
	}()
}

// shakeHands connects to the process and then, if there is more to ask, asks it. If either fails the
// process is killed, and the error says what it did.
func (p *process) shakeHands(ctx context.Context, s *search, more func(context.Context) error) (deployment.Handshake, error) {
	limited, cancel := context.WithTimeout(ctx, s.limit)
	defer cancel()
	shaken, err := p.connect(limited, s)
	if err == nil && more != nil {
		err = more(limited)
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return shaken, err
	case limited.Err() != nil:
		p.silent = true
		p.abort(p.describeSilence(s))
	case !errors.Is(err, peer.ErrEnded) && !errors.Is(err, peer.ErrNotSent):
		p.refusal = err
		p.abort("its MCP handshake failed: " + p.output.Mask(err.Error()))
	}
	<-p.gone
	return shaken, errors.New(p.epitaph)
}
