package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

const dialTimeout = 30 * time.Second

// errDenied is the cause of a connection that a policy does not allow.
var errDenied = errors.New("denied by the egress policy")

// DialContext connects from the host's network or through its proxy, if the policy allows the address that is dialled.
func (p Policy) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	through, err := p.open(ctx, network, address)
	if err != nil || p.Fence == nil {
		return through.Conn, err
	}
	stop := through.guard(func() { _ = through.Close() })
	return guarded{through.Conn, stop}, nil
}

func (p Policy) open(ctx context.Context, network, address string) (passage, error) {
	if p.Fence != nil {
		return p.Fence.dial(ctx, network, address)
	}
	conn, err := p.dial(ctx, network, address)
	return passage{Conn: conn}, err
}

func (p Policy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	registries, err := p.registries()
	if err != nil {
		return nil, err
	}
	// A registry is allowed wherever it is, even if each lookup gives another address.
	listed := slices.ContainsFunc(registries, func(e endpoint) bool { return strings.EqualFold(e.String(), address) })
	upstream, err := upstreamFor(address)
	if upstream != nil && !listed {
		address, err = p.target(ctx, address, registries)
	}
	if err != nil {
		return nil, err
	}
	if upstream != nil {
		return tunnel(ctx, upstream, address)
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	if !listed {
		dialer.ControlContext = func(ctx context.Context, _, address string, _ syscall.RawConn) error {
			return p.vet(ctx, address, registries)
		}
	}
	return dialer.DialContext(ctx, network, address)
}

// vet sees each address just before it is connected to, so no DNS answer can get round it.
func (p Policy) vet(ctx context.Context, address string, registries []endpoint) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	own, err := ownAddresses()
	if err != nil {
		return err
	}
	// Most connections are decided without looking the registries up.
	if p.allows(to, nil, own) || p.allows(to, registriesOn(ctx, registries, to.Port()), own) {
		return nil
	}
	return errDenied
}

func registriesOn(ctx context.Context, registries []endpoint, port uint16) (all []netip.AddrPort) {
	for _, registry := range registries {
		if registry.port != port {
			continue
		}
		addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", registry.host) // a name with no address allows none
		for _, addr := range addrs {
			all = append(all, netip.AddrPortFrom(addr.Unmap(), port))
		}
	}
	return all
}

func ownAddresses() (own []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}
