package gateway

import (
	"net/http"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	maxOpen   = 512       // calls of each kind, for one member
	maxBodies = 128 << 20 // bytes of one member's open calls
	// freeBody is not charged, so that a member at the limit can still cancel. A connection costs as much.
	freeBody = 16 << 10
)

// kind is what a call is open for. Each has its own limit, so that none starves another.
type kind int

const (
	calling   kind = iota // a request
	telling               // a notification or a response
	listening             // a stream of changes
)

// ledger knows what each member has open at this gateway.
type ledger struct {
	mu      sync.Mutex
	members map[string]*account
}

type account struct {
	open  [listening + 1]map[*call]struct{}
	bytes int
}

func (l *ledger) account(c *call) *account {
	a := l.members[c.token.Member]
	if a == nil {
		a = &account{open: [...]map[*call]struct{}{{}, {}, {}}}
		l.members[c.token.Member] = a
	}
	return a
}

// charge raises what a call's body costs its member to size.
func (l *ledger) charge(c *call, size int) error {
	if size <= freeBody {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(c)
	total := a.bytes - c.charged + size
	if total > maxBodies {
		return refuse(http.StatusTooManyRequests, mcp.CodeTooMany, "your open calls may hold %d MiB at most; wait for one to finish", maxBodies>>20)
	}
	a.bytes = total
	c.charged = size
	return nil
}

func (l *ledger) refund(c *call) {
	if c.charged > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.account(c).bytes -= c.charged
	}
}

// add opens a call. A session's new stream replaces its old one, so that each change is sent once.
func (l *ledger) add(c *call) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := l.account(c).open[c.kind]
	if c.kind == listening && !c.client.Modern {
		for other := range open {
			if other.client.Connection == c.client.Connection {
				other.cancel(errReplaced)
				delete(open, other)
			}
		}
	}
	if len(open) >= maxOpen {
		what := [...]string{"calls", "notifications", "streams"}[c.kind]
		return refuse(http.StatusTooManyRequests, mcp.CodeTooMany, "you have %d %s open, which is the limit; wait for one to finish", maxOpen, what)
	}
	open[c] = struct{}{}
	return nil
}

func (l *ledger) remove(c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.account(c).open[c.kind], c)
}

// end ends the open calls that match.
func (l *ledger) end(cause error, match func(*call) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.members {
		for _, open := range a.open {
			for c := range open {
				if match(c) {
					c.cancel(cause)
				}
			}
		}
	}
}
