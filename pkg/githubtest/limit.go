package githubtest

import (
	"fmt"
	"net/http"
	"time"
)

// A rateLimit is shared by all callers of the API.
type rateLimit struct {
	calls, used int
	reset       time.Time
}

// Limit allows so many more calls until a time, and every answer says so. As for a caller with no
// credentials, every call counts. A new server has no limit.
func (s *Server) Limit(calls int, reset time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = rateLimit{calls: calls, reset: reset}
}

// spend counts a call, and returns the fault that refuses it if none was left.
func (l *rateLimit) spend(header http.Header) *Fault {
	switch {
	case time.Now().After(l.reset):
		return nil
	case l.used == l.calls:
		return new(RateLimit(http.StatusForbidden, l.reset))
	}
	l.used++
	header.Set("X-RateLimit-Limit", fmt.Sprint(l.calls))
	header.Set("X-RateLimit-Remaining", fmt.Sprint(l.calls-l.used))
	header.Set("X-RateLimit-Reset", fmt.Sprint(l.reset.Unix()))
	return nil
}
