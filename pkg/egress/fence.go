package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Fence holds a server's rules, which may change while its processes run.
type Fence struct {
	seen func(destination string, denied bool)

	mu       sync.Mutex
	rules    Rules
	watchers map[*func()]bool
}

// NewFence returns a fence that allows nothing yet. seen hears of each connection and each refusal, and must not block.
func NewFence(seen func(destination string, denied bool)) *Fence {
	return &Fence{seen: seen, watchers: map[*func()]bool{}}
}

// Rules are those in force.
func (f *Fence) Rules() Rules {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rules
}

// Set puts rules in force. The connections that they do not allow are ended soon after.
func (f *Fence) Set(rules Rules) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.rules, rules) {
		f.rules = rules
		for watcher := range f.watchers {
			go (*watcher)()
		}
	}
}

// watch calls changed now, and after each change of the rules.
func (f *Fence) watch(changed func()) (stop func()) {
	f.mu.Lock()
	f.watchers[&changed] = true
	f.mu.Unlock()
	changed()
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watchers, &changed)
	}
}

// Denial is a refusal by a fence. Its Destination is written as the rule that would allow it.
type Denial struct{ Destination string }

func (d Denial) Error() string { return d.Destination + " is " + errDenied.Error() }
func (d Denial) Unwrap() error { return errDenied }

// resolves reports whether a sandbox's lookup of a name gets an answer.
func (f *Fence) resolves(name string) bool { return f == nil || f.Rules().resolves(name) }

// judge refuses a connection unless the rules allow every address that it may go to.
func (f *Fence) judge(to endpoint, addrs ...netip.Addr) error {
	own, err := ownAddresses()
	if err != nil {
		return err
	}
	for _, addr := range addrs {
		addr = addr.Unmap()
		if f.Rules().allows(to, addr, own) {
			continue
		}
		// A destination that looks public, and is not, takes a rule that says so.
		rule, err := ParseRule(to.String())
		if err == nil && !rule.Private && !onlyPublic().allows(to, addr, own) {
			return Denial{privatePrefix + to.String()}
		}
		return Denial{to.String()}
	}
	return nil
}

// passage is a connection that a fence let through.
type passage struct {
	net.Conn
	fence *Fence // nil if there is none
	to    endpoint
	addrs []netip.Addr
}

// guard calls abort if the rules come to forbid the connection.
func (p passage) guard(abort func()) (stop func()) {
	if p.fence == nil {
		return func() {}
	}
	return p.fence.watch(func() {
		if errors.Is(p.fence.judge(p.to, p.addrs...), errDenied) {
			abort()
		}
	})
}

func (f *Fence) dial(ctx context.Context, network, address string) (passage, error) {
	host, number, err := net.SplitHostPort(address)
	if err != nil {
		return passage{}, err
	}
	port, err := strconv.ParseUint(number, 10, 16)
	if err != nil {
		return passage{}, errors.New("a port is a number up to 65535")
	}
	p := passage{fence: f, to: endpoint{plain(host), uint16(port)}}
	if p.to.host != strings.ToLower(strings.TrimSuffix(host, ".")) || !f.resolves(p.to.host) {
		err = Denial{p.to.String()}
	} else {
		p.Conn, p.addrs, err = f.connect(ctx, network, address, p.to)
	}
	if denial, denied := errors.AsType[Denial](err); denied {
		f.seen(denial.Destination, true)
	} else if err == nil {
		f.seen(p.to.String(), false)
	}
	return p, err
}

// connect judges each address just before it is connected to, so no DNS answer can get round the rules.
func (f *Fence) connect(ctx context.Context, network, address string, to endpoint) (conn net.Conn, addrs []netip.Addr, err error) {
	upstream, err := upstreamFor(address)
	if err != nil {
		return nil, nil, err
	}
	if upstream != nil {
		addrs = []netip.Addr{{}}
		if !f.Rules().opens(to) { // an opened name is allowed wherever it is, and perhaps only the proxy knows that
			address, err = proxyTarget(ctx, address, func(found []netip.Addr) error {
				if len(found) > 0 {
					addrs = found
				}
				return f.judge(to, addrs...)
			})
		}
		if err == nil {
			conn, err = tunnel(ctx, upstream, address)
		}
		return conn, addrs, err
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return f.judge(to, at.Addr())
	}}
	if conn, err = dialer.DialContext(ctx, network, address); err != nil {
		return nil, nil, err
	}
	return conn, []netip.Addr{conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()}, nil
}

// plain makes a host that a stranger chose, as in a redirect, fit to keep and to show.
func plain(host string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(nameCharacters+":", c) {
			return c
		}
		return '?'
	}, strings.ToLower(strings.TrimSuffix(host[:min(len(host), 254)], ".")))
}

// guarded is a connection that is closed when the rules forbid it.
type guarded struct {
	net.Conn
	stop func()
}

func (g guarded) Close() error {
	g.stop()
	return g.Conn.Close()
}
