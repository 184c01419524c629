package githubtest

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"
)

// A Fault spoils some requests. Set one of Status, Cut, Stall, Late and Body.
type Fault struct {
	Download bool   // it applies to downloads of tarballs, and not to the API
	Path     string // it applies to paths that contain this
	Times    int    // how many requests it spoils; zero means all

	Status  int // answer with this status, Message and Header
	Message string
	Header  http.Header
	Cut     bool   // send half of the answer, then close the connection
	Stall   bool   // send half of the answer, then nothing until the client leaves
	Body    []byte // answer 200 with this, such as an archive that Git would never write
	// Late is received from twice between making the answer and sending it: send, then close.
	Late <-chan struct{}
}

// RateLimit is GitHub's answer when the hourly limit is used up. Its status is 403 or 429.
func RateLimit(status int, reset time.Time) Fault {
	return Fault{Status: status, Message: "API rate limit exceeded", Header: http.Header{
		"X-Ratelimit-Limit":     {"60"},
		"X-Ratelimit-Remaining": {"0"},
		"X-Ratelimit-Reset":     {fmt.Sprint(reset.Unix())},
	}}
}

// Inject adds a fault, which lasts until its Times are used up or remove is called.
func (s *Server) Inject(f Fault) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == &f })
	}
}

func (s *Server) takeFault(r Request) *Fault {
	for i, f := range s.faults {
		if f.Download == r.Download && strings.Contains(r.Path, f.Path) {
			f.Times--
			if f.Times == 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return f
		}
	}
	return nil
}

func (f *Fault) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	switch {
	case f.Status != 0:
		maps.Copy(w.Header(), f.Header)
		refuse(w, f.Status, f.Message)
	case f.Late != nil:
		early := httptest.NewRecorder()
		next.ServeHTTP(early, r)
		<-f.Late
		<-f.Late
		maps.Copy(w.Header(), early.Header())
		w.WriteHeader(early.Code)
		_, _ = early.Body.WriteTo(w)
	case f.Cut || f.Stall:
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
		if f.Stall {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	default:
		_, _ = w.Write(f.Body)
	}
}
