package gateway

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// piece is how much of a reply a client must take within one write deadline.
const piece = 256 << 10

// reply is plain JSON if the response is all there is to say and the client does not prefer a stream of events.
type reply struct {
	w         http.ResponseWriter
	control   http.ResponseController
	patience  *patience
	canStream bool
	// prefersStream is set for a client that names streams before JSON.
	prefersStream bool

	mu        sync.Mutex
	timer     *time.Timer
	streaming bool
	over      bool // the reply is complete, or the client takes no more
}

func (r *reply) start(w http.ResponseWriter, request *http.Request, patience *patience) {
	r.w, r.patience = w, patience
	r.control = *http.NewResponseController(w)
	accepted := request.Header["Accept"]
	r.canStream = len(accepted) == 0 || slices.ContainsFunc(accepted, func(types string) bool {
		return strings.Contains(types, "text/event-stream") || strings.Contains(types, "/*")
	})
	r.prefersStream = len(accepted) > 0 && strings.HasPrefix(accepted[0], "text/event-stream")
	_ = r.control.SetWriteDeadline(time.Time{}) // the HTTP server's own would cut a long call
}

// keepAlive sends comments from now on, so that nothing on the way takes a long call for a dead one.
func (r *reply) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(r.patience.keepAlive, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stream(": keep-alive\n\n")
		if !r.over {
			r.timer.Reset(r.patience.keepAlive)
		}
	})
}

// event sends a message ahead of the response, or with none, only begins the stream. A client that
// accepts no stream goes without.
func (r *reply) event(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(message)
}

// prime begins a stream with an event that has only a new id. The Go SDK gives up on a session whose
// stream has ended six times with no such sign of progress, as it would over six restarts.
func (r *reply) prime() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stream("id: ", rand.Text(), "\ndata:\n\n")
}

// finish sends the response, if there is one. The status is lost if a stream has begun.
func (r *reply) finish(status int, response string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	header := r.w.Header()
	asStream := r.prefersStream || response == "" && r.canStream
	switch {
	case r.streaming, status == http.StatusOK && asStream:
		r.send(response)
	case response == "":
		if status == http.StatusOK { // a cancelled call has no response, and a 200 must have a body
			status = http.StatusAccepted
		}
		r.w.WriteHeader(status)
	default:
		switch status {
		case http.StatusMethodNotAllowed:
			header.Set("Allow", allowedMethods)
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			header.Set("Retry-After", "1")
		}
		header.Set("Content-Type", "application/json")
		header.Set("Content-Length", strconv.Itoa(len(response)))
		r.w.WriteHeader(status)
		r.write(response)
	}
	r.over = true
}

// close ends all writing, as the handler must before it returns.
func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over = true
	if r.timer != nil {
		r.timer.Stop()
	}
	if r.streaming { // the HTTP server has yet to write the stream's end
		_ = r.control.SetWriteDeadline(time.Now().Add(r.patience.write))
	}
}

func (r *reply) send(message string) {
	if message == "" {
		r.stream()
	} else {
		r.stream("event: message\ndata: ", message, "\n\n")
	}
}

func (r *reply) stream(texts ...string) {
	if r.over || !r.canStream {
		return
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache, no-transform")
		r.w.Header().Set("X-Accel-Buffering", "no")
	}
	for _, text := range texts {
		r.write(text)
	}
	if r.over || r.control.Flush() != nil {
		r.over = true
		return
	}
	_ = r.control.SetWriteDeadline(time.Time{}) // HTTP/2 would enforce it even while nothing is written
}

// write gives each piece its own deadline, which drops a stuck client and spares a slow one.
func (r *reply) write(text string) {
	for text != "" && !r.over {
		n := min(len(text), piece)
		_ = r.control.SetWriteDeadline(time.Now().Add(r.patience.write))
		_, err := r.w.Write(mcp.Bytes(text[:n]))
		r.over = err != nil
		text = text[n:]
	}
}
