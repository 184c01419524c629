package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	maxConnections = 512 // per sandbox; further ones wait
	maxDenied      = 20
	acceptPause    = 100 * time.Millisecond
)

// proxy makes one sandbox's connections for it, from the host's network.
type proxy struct {
	policy     Policy
	registries []endpoint
	log        *slog.Logger
	slots      chan struct{}
	work       sync.WaitGroup

	mu     sync.Mutex
	denied []string
}

func newProxy(policy Policy, log *slog.Logger) (*proxy, error) {
	registries, err := policy.registries()
	return &proxy{policy: policy, registries: registries, log: log, slots: make(chan struct{}, maxConnections)}, err
}

// serve forwards each connection to where meant says it was going, until ctx ends.
func (p *proxy) serve(ctx context.Context, listener *net.TCPListener, meant func(*net.TCPConn) (endpoint, error)) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p.work.Go(func() {
		for ctx.Err() == nil {
			inside, err := listener.AcceptTCP()
			if err != nil {
				wait.For(ctx, acceptPause) // slipway is out of descriptors, or closing
				continue
			}
			p.slots <- struct{}{}
			p.work.Go(func() {
				defer func() { <-p.slots }()
				if to, err := meant(inside); err == nil {
					p.forward(ctx, inside, to)
				}
				reset(inside)
			})
		}
	})
}

func (p *proxy) forward(ctx context.Context, inside *net.TCPConn, to endpoint) {
	if p.policy.Front.answer(ctx, inside, to) {
		return
	}
	address := to.String()
	through, err := p.policy.open(ctx, "tcp", address)
	if err != nil {
		if denial, ok := errors.AsType[Denial](err); ok {
			p.deny(denial.Destination)
		} else if errors.Is(err, errDenied) {
			p.deny(address)
		}
		p.log.Debug("a sandbox could not connect", "destination", address, "error", err)
		return
	}
	outside := through.Conn.(stream)
	abort := func() { reset(inside); reset(outside) }
	defer context.AfterFunc(ctx, abort)()
	defer through.guard(abort)()
	pipe := func(dst, src stream) {
		if _, err := io.Copy(dst, src); err != nil {
			abort()
		}
		_ = dst.CloseWrite()
	}
	var upload sync.WaitGroup
	upload.Go(func() { pipe(outside, inside) })
	pipe(inside, outside)
	upload.Wait()
	_ = inside.Close()
	_ = outside.Close()
}

// stream is a TCP connection, or a TLS one to a proxy.
type stream interface {
	net.Conn
	CloseWrite() error
}

// reset closes conn, if it is still open, so that its peer sees an error and not an end of data.
func reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}

// resolves reports whether a lookup may be answered, and notes one that may not.
func (p *proxy) resolves(name string) bool {
	if p.policy.Fence.resolves(name) {
		return true
	}
	p.deny(name)
	p.policy.Fence.seen(name, true)
	return false
}

func (p *proxy) deny(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.denied, address) {
		p.denied = append(p.denied[max(0, len(p.denied)+1-maxDenied):], address)
	}
}
