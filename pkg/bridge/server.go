package bridge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	// serverWait is how long a message waits for a server that has answered before.
	serverWait = 2 * time.Second
	// linger is how long a local server that has dropped a call has to exit, which explains more.
	linger = time.Second
	// streamWait bounds the wait for a stream to open: some send their headers only with the first event.
	streamWait  = 250 * time.Millisecond
	streamPause = 30 * time.Second
	maxQuoted   = 200
)

// Server describes a far end that is not slipway, and from which little can be assumed.
type Server struct {
	Client *http.Client
	// SSE says that it speaks HTTP+SSE, and not Streamable HTTP.
	SSE bool
	// Local says that the caller watches its process. Run ends if it stops listening.
	Local bool
	// Unauthorized is the next step after a 401.
	Unauthorized string
	// Mask hides secrets in what a refusal quotes, which may be the credential that it refuses.
	Mask func(string) string
}

// Many servers say with a 400 what the specification says with a 404.
var lostSession = regexp.MustCompile(`(?i)session|not initiali[sz]ed`)

// refusal explains a status that is not success. refused is the JSON-RPC error in the body, if there is one.
func (s *Server) refusal(reply *http.Response, body string, refused *mcp.Error) error {
	answer := "the server answered " + reply.Status
	body = strings.TrimSpace(body)
	if refused != nil {
		answer += ": " + s.Mask(refused.Message)
	} else if body != "" && len(body) <= maxQuoted && !strings.ContainsAny(body, "<\n") { // a part could hold part of a secret
		answer += ": " + s.Mask(body)
	}
	inSession := reply.Request.Header.Get(sessionHeader) != ""
	switch status := reply.StatusCode; {
	case status == http.StatusUnauthorized && s.Unauthorized != "":
		return mcp.Errorf(mcp.CodeUnavailable, "%s; %s", answer, s.Unauthorized)
	case inSession && status == http.StatusNotFound && (refused == nil || refused.Code != mcp.CodeMethodNotFound),
		inSession && status == http.StatusBadRequest && lostSession.MatchString(body):
		return errSessionEnded
	case refused != nil:
		return refused
	case status >= http.StatusInternalServerError:
		return mcp.Errorf(mcp.CodeInterrupted, "%s; the call may have run", answer)
	}
	if to, err := reply.Location(); err == nil {
		answer += fmt.Sprintf(", pointing to %s://%s%s", to.Scheme, to.Host, to.Path)
	}
	return mcp.Errorf(mcp.CodeUnavailable, "%s", answer)
}

// lost is called with the error of a message, before its sender is told.
func (b *bridge) lost(ctx context.Context, err error) {
	if b.Server == nil || !b.Server.Local || !b.reached.Load() {
		return
	}
	if _, absent := errors.AsType[absence](err); absent {
		b.quit(broken{errors.New("it stopped listening on its port")})
	} else if passing(err) {
		wait.For(ctx, linger)
	}
}

// watch keeps a server's stream of changes open, if it offers one. It returns once that is open.
func (b *bridge) watch() {
	session := b.session.header()
	opened := make(chan struct{})
	b.streams.Go(func() error {
		b.keepWatching(session, sync.OnceFunc(func() { close(opened) }))
		return nil
	})
	select {
	case <-opened:
	case <-time.After(streamWait):
	}
}

// keepWatching lasts as long as a session, since the next has a stream of its own. It calls tried after each attempt.
// The pause grows, since a server without sessions may end each stream at once.
func (b *bridge) keepWatching(session http.Header, tried func()) {
	pause := reopenPause
	for b.session.header().Get(sessionHeader) == session.Get(sessionHeader) {
		began := time.Now()
		reply, err := b.try(b.listening, http.MethodGet, "", session.Clone())
		tried()
		if err == nil {
			if !isStream(reply) {
				reply.Body.Close()
				return
			}
			_, _ = b.receive(reply, mcp.Message{}, b.write) // however it ends, it is opened again
			reply.Body.Close()
		} else if !passing(err) {
			return
		}
		if time.Since(began) > streamPause {
			pause = reopenPause
		}
		if !wait.For(b.listening, pause) {
			return
		}
		pause = min(2*pause, streamPause)
	}
}
