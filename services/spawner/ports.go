package spawner

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/wait"
	"github.com/slipway-mcp/slipway/services/spawner/link"
)

const (
	// The kernel does not say when a port opens. Where none may ever, it is asked less often.
	expectEvery = 15 * time.Millisecond
	watchEvery  = 100 * time.Millisecond
	// headStart lets a server that speaks stdio do so before a port of its is disturbed.
	headStart  = 250 * time.Millisecond
	firstRound = 100 * time.Millisecond
	stallAfter = 2 * time.Second
	maxPorts   = 8
	// sandboxPort is the PORT of a server that is declared to speak HTTP, and has a network to itself.
	sandboxPort = 8080
)

// watchPorts probes each port as the process opens it.
func (p *process) watchPorts(ctx context.Context, s *search, offer func(contact)) {
	var probing sync.WaitGroup
	defer probing.Wait()
	every, delay := watchEvery, headStart
	if overHTTP(s.transport) || overHTTP(s.known.Transport) {
		every, delay = expectEvery, 0
	}
	var seen []int
	for wait.For(ctx, every) {
		for _, port := range p.openPorts(ctx) {
			if slices.Contains(seen, port) || len(seen) == maxPorts {
				continue
			}
			seen = append(seen, port)
			probing.Go(func() {
				wait.For(ctx, delay)
				if s.exact && port != s.known.Port && p.port == 0 {
					wait.For(ctx, headStart) // it is more likely a second port than a new one
				}
				p.probe(ctx, s, port, offer)
			})
		}
	}
}

func (p *process) openPorts(ctx context.Context) []int {
	if p.port == 0 {
		return p.sandbox.Ports()
	}
	conn, err := p.sandbox.Dial(ctx, p.port)
	if err != nil {
		return nil
	}
	_ = conn.Close()
	return []int{p.port}
}

// probe goes round a port's likely endpoints until one shakes hands, since routes may come after the port.
func (p *process) probe(ctx context.Context, s *search, port int, offer func(contact)) {
	began := time.Now()
	for pause := firstRound; ctx.Err() == nil; pause *= 2 {
		if c := p.round(ctx, s, port); c.link != nil {
			offer(c)
			return
		}
		if s.stalled != nil && time.Since(began) > stallAfter {
			s.stalled()
		}
		wait.For(ctx, pause)
	}
}

// round tries each endpoint once, and those that the refusals point to.
func (p *process) round(ctx context.Context, s *search, port int) contact {
	said := p.said()
	queue := endpoints(s, port, said)
	enqueue := func(after int, more ...deployment.Start) {
		more = slices.DeleteFunc(more, func(e deployment.Start) bool { return slices.Contains(queue, e) })
		if !s.exact && len(queue) < maxEndpoints {
			queue = slices.Insert(queue, after+1, more...)
		}
	}
	for n := 0; n < len(queue) && ctx.Err() == nil; n++ {
		e := queue[n]
		c, outcome := p.tryPort(ctx, s, e)
		if c.link != nil || ctx.Err() != nil {
			return c
		}
		s.note(e, outcome, c.err)
		switch outcome.Status {
		case 0: // it does not speak HTTP, or not yet
			return c
		case http.StatusBadRequest, http.StatusForbidden, http.StatusMisdirectedRequest:
			enqueue(n, otherHosts(e, said)...)
		default:
			if to, err := url.Parse(outcome.Location); err == nil && to.Path != "" {
				e.Path = (&url.URL{Path: e.Path}).ResolveReference(to).Path
				enqueue(n, e)
			}
		}
	}
	return contact{}
}

func (p *process) tryPort(ctx context.Context, s *search, e deployment.Start) (contact, link.Outcome) {
	if !s.exact {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, s.limit/2)
		defer cancel()
	}
	return p.try(ctx, s, link.Target{
		URL: &url.URL{Scheme: "http", Host: e.Host, Path: e.Path}, Local: true,
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return p.sandbox.Dial(ctx, e.Port) },
	}, e)
}

// note keeps a refusal for the user, unless it only says that the endpoint is elsewhere.
func (s *search) note(e deployment.Start, outcome link.Outcome, err error) {
	vague := fmt.Sprintf("it opened port %d, but no MCP endpoint was found there; have it print its URL", e.Port)
	if outcome.Status < http.StatusBadRequest || outcome.Status == http.StatusNotFound || outcome.Status == http.StatusMethodNotAllowed {
		s.refusal.CompareAndSwap(nil, &vague)
	} else if !s.told.Swap(true) {
		s.refusal.Store(new(fmt.Sprintf("at %s on port %d: %v", e.Path, e.Port, err)))
	}
}

// freePort finds one for a server that shares the host's network.
func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
