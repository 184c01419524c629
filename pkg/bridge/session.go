package bridge

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	leaveWait   = 2 * time.Second
	initialized = "notifications/initialized"
)

// session is a legacy client's, with all that it takes to begin it again.
type session struct {
	renewing sync.RWMutex

	mu          sync.Mutex
	id, version string
	greeting    mcp.Message
	settings    map[string]mcp.Message // the requests that set its log level and subscriptions
}

func (s *session) header() http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	header := http.Header{}
	if s.version != "" {
		header.Set(versionHeader, s.version)
	}
	if s.id != "" { // a stateless server gives none
		header.Set(sessionHeader, s.id)
	}
	return header
}

// note keeps a request that changed the session.
func (s *session) note(m, response mcp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.id == "" || response.Result == "":
	case m.Method == mcp.SetLevel || m.Method == mcp.Subscribe:
		s.settings[m.Param("uri").Str] = m
	case m.Method == mcp.Unsubscribe:
		delete(s.settings, m.Param("uri").Str)
	}
}

// initialize answers the client, and returns once its stream of changes is open, so that it misses none.
func (b *bridge) initialize(ctx context.Context, m mcp.Message) {
	first := len(b.session.header()) == 0
	reply, err := b.send(ctx, http.MethodPost, m, http.Header{})
	if err != nil {
		b.fail(m, err)
		return
	}
	defer reply.Body.Close()
	response, err := b.begin(reply, m)
	if err != nil {
		b.fail(m, err)
		return
	}
	b.write(response.Raw)
	if first && response.Result != "" && b.Server == nil {
		opened := make(chan struct{})
		b.streams.Go(func() error {
			b.follow(sync.OnceFunc(func() { close(opened) }))
			return nil
		})
		<-opened
	}
}

// confirm ends a server's handshake. Some refuse a request that overtakes this.
func (b *bridge) confirm(ctx context.Context) error {
	reply, err := b.try(ctx, http.MethodPost, mcp.Notification(initialized, ""), b.session.header())
	if err != nil {
		return err
	}
	if !b.overSSE() {
		b.watch()
	}
	return reply.Body.Close()
}

// begin takes up the session in the reply to initialize.
func (b *bridge) begin(reply *http.Response, m mcp.Message) (mcp.Message, error) {
	response, err := b.receive(reply, m, b.write)
	if s := &b.session; response.Result != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.id = reply.Header.Get(sessionHeader)
		s.version = gjson.Get(response.Result, "protocolVersion").Str
		s.greeting = m
		if s.settings == nil {
			s.settings = map[string]mcp.Message{}
		}
	}
	return response, err
}

// renew replaces a session that has ended, unless another message already has.
func (b *bridge) renew(ctx context.Context, ended string) error {
	s := &b.session
	s.renewing.Lock()
	defer s.renewing.Unlock()
	s.mu.Lock()
	id, greeting, settings := s.id, s.greeting, maps.Clone(s.settings)
	s.mu.Unlock()
	if id != ended {
		return nil
	}
	reply, err := b.try(ctx, http.MethodPost, greeting.Raw, http.Header{})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	response, err := b.begin(reply, greeting)
	if err != nil {
		return err
	}
	if response.Result == "" {
		return response.Err()
	}
	if b.Server != nil {
		if err := b.confirm(ctx); err != nil {
			return err
		}
	}
	for _, m := range settings {
		reply, err := b.try(ctx, http.MethodPost, m.Raw, s.header())
		if err != nil {
			return err
		}
		_, _ = b.receive(reply, m, b.write) // the client had its answer long ago
		reply.Body.Close()
	}
	return nil
}

// leave ends the session, which would otherwise be kept for weeks.
func (b *bridge) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveWait)
	defer cancel()
	if header := b.session.header(); header.Get(sessionHeader) != "" {
		if reply, err := b.try(ctx, http.MethodDelete, "", header); err == nil {
			reply.Body.Close()
		}
	}
}
