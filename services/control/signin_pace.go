package control

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway-mcp/slipway/pkg/client"
)

const (
	signInRate  = 2 // requests in a second, from one address
	signInBurst = 100
	maxPaced    = 10_000 // addresses
)

// paces has an allowance for each address. When full it forgets them all, which turns nobody away.
type paces struct {
	mu sync.Mutex
	of map[netip.Addr]*rate.Limiter
}

func (p *paces) allow(from netip.Addr, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.of[from] == nil {
		if p.of == nil || len(p.of) >= maxPaced {
			p.of = map[netip.Addr]*rate.Limiter{}
		}
		p.of[from] = rate.NewLimiter(signInRate, signInBurst)
	}
	return p.of[from].AllowN(now, 1)
}

// PaceSignIn counts a request that takes no token against its address, and refuses one too many.
func (c *Control) PaceSignIn(w http.ResponseWriter, r *http.Request) error {
	if c.signIns.allow(sender(r), time.Now()) {
		return nil
	}
	w.Header().Set("Retry-After", "1")
	return client.Errorf(client.Limited, "too many sign-ins have come from your address; wait a moment, and try again")
}

// sender is a request's address, or for IPv6 its /64, all of which one machine may have. Only a proxy
// is believed about another's: what comes from loopback, or in plain HTTP, which takes --plain-http.
func sender(r *http.Request) netip.Addr {
	from := parseAddress(r.RemoteAddr)
	if r.TLS == nil || from.IsLoopback() {
		hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
		if last := parseAddress(hops[strings.LastIndex(hops, ",")+1:]); last.IsValid() { // the client wrote the others
			from = last
		}
	}
	if from.Is6() {
		return netip.PrefixFrom(from, 64).Masked().Addr()
	}
	return from
}

// parseAddress takes an address with or without a port. Anything else gives the zero one.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}
