// Package egress decides where a sandbox may connect, and enforces it with a
// transparent proxy and a DNS server inside the sandbox's network namespace.
package egress

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Policy says where a sandbox may connect. The zero value is no network at all.
type Policy struct {
	// Public allows TCP to any public address that is not the host's own.
	Public bool
	// Registries are URLs whose address and port are allowed, public or not,
	// by whatever name they are reached.
	Registries []string
	// Front, if any, answers for its origins. No connection is made to them.
	Front *Front
	// Fence, if any, holds a server's own rules, and decides in place of Public and Registries.
	Fence *Fence
}

// allows is the whole decision. registries is where p.Registries resolve to,
// and own holds the host's addresses.
func (p Policy) allows(to netip.AddrPort, registries []netip.AddrPort, own []netip.Addr) bool {
	return slices.Contains(registries, to) || p.Public && isPublic(to.Addr()) && !slices.Contains(own, to.Addr())
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	special    = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// isPublic reports whether addr is an ordinary address on the internet.
// No IPv6 spelling of an IPv4 address (mapped, NAT64, 6to4, Teredo) is.
func isPublic(addr netip.Addr) bool {
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !globalIPv6.Contains(addr) {
		return false
	}
	return !slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// An endpoint is a destination before it is resolved: host is a name or an address.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// errRegistryURL does not quote the URL, which may hold a password.
var errRegistryURL = errors.New("a registry's URL must look like http(s)://HOST[:PORT]/PATH; check the host's npm and pip settings")

func (p Policy) registries() ([]endpoint, error) {
	var all []endpoint
	for _, raw := range p.Registries {
		e, err := endpointOf(raw)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(all, e) {
			all = append(all, e)
		}
	}
	return all, nil
}

func endpointOf(raw string) (endpoint, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" {
		return endpoint{}, errRegistryURL
	}
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16)
	if err != nil || port == 0 {
		return endpoint{}, errRegistryURL
	}
	return endpoint{strings.ToLower(u.Hostname()), uint16(port)}, nil
}
