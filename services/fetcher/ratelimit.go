package fetcher

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// An allowance is what GitHub last said of one credential's rate limit. Work that nobody waits
// for leaves a third of the limit to deploys, and polls are spread over the rest of the hour.
type allowance struct {
	mu      sync.Mutex
	spare   int       // calls left, less the share of deploys
	reset   time.Time // when spare stops counting
	blocked time.Time // until when GitHub wants no call
	turn    time.Time // of the next poll
}

func (a *allowance) note(header http.Header) {
	limit, limitErr := strconv.Atoi(header.Get("X-RateLimit-Limit"))
	left, leftErr := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	reset, resetErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if errors.Join(limitErr, leftErr, resetErr) != nil { // Enterprise may have no limit
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spare = left - limit/3
	a.reset = time.Unix(reset, 0)
	if left == 0 {
		a.blocked = later(a.blocked, a.reset)
	}
}

func (a *allowance) block(until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.blocked = later(a.blocked, until)
}

// opens is when a call may next be made. An urgent one may use the share of deploys.
func (a *allowance) opens(urgent bool) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.spare <= 0 && !urgent {
		return later(a.blocked, a.reset)
	}
	return a.blocked
}

func (a *allowance) isOpen(urgent bool) bool { return !a.opens(urgent).After(time.Now()) }

// book returns the time of a poll that is due now. Those who share the allowance take turns.
func (a *allowance) book(now time.Time) time.Time {
	opens := a.opens(false)
	a.mu.Lock()
	defer a.mu.Unlock()
	turn := later(later(now, opens), a.turn)
	if a.spare > 0 && a.reset.After(now) {
		a.turn = turn.Add(a.reset.Sub(now) / time.Duration(a.spare))
	}
	return turn
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// A metered transport keeps an allowance current.
type metered struct {
	allowance *allowance
	next      http.RoundTripper
}

func (t metered) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if r, ok := errors.AsType[*refusal](err); ok {
		t.allowance.note(r.header)
		t.allowance.block(r.reset)
	} else if err == nil {
		t.allowance.note(resp.Header)
	}
	return resp, err
}

// allowance is an installation's, or for zero that of the personal token or of nobody.
func (c *client) allowance(installation int64) *allowance {
	a, _ := c.allowances.LoadOrStore(installation, new(allowance))
	return a.(*allowance)
}
