package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// The pause before listening to a server again doubles from the first to the last.
const (
	firstPause = 100 * time.Millisecond
	lastPause  = 3 * time.Second
)

// filter is the changes that a client wants to hear of.
type filter struct {
	Tools         bool     `json:"toolsListChanged,omitempty"`
	Prompts       bool     `json:"promptsListChanged,omitempty"`
	Resources     bool     `json:"resourcesListChanged,omitempty"`
	Subscriptions []string `json:"resourceSubscriptions,omitempty"`
}

// listener is a client's stream of changes. It outlives the relay's streams, one for each instance,
// that feed it.
type listener struct {
	*call
	wanted    filter
	followers map[string]context.CancelFunc // by instance
	running   sync.WaitGroup
	// first takes the subscriptions that each of the first followers was granted, or failed to ask for.
	first chan []string
	begun chan struct{} // closed once the client has its acknowledgement
}

// listen serves a legacy GET or a modern subscriptions/listen.
func (c *call) listen(wanted filter) error {
	if !c.reply.canStream {
		return refuse(http.StatusNotAcceptable, mcp.CodeInvalidRequest, "changes come as a stream; accept text/event-stream")
	}
	return c.open(listening, func() error {
		l := &listener{call: c, wanted: c.endpoint.offers(wanted), followers: map[string]context.CancelFunc{}, begun: make(chan struct{})}
		l.run()
		c.cancel(nil)
		l.running.Wait()
		var response string
		select {
		case <-c.draining: // a response would tell the client not to come back
		default:
			if c.client.Modern {
				response = mcp.Response(c.id, mcp.Set(`{"resultType":"complete"}`, mcp.MetaSubscription, c.id))
			}
		}
		c.reply.finish(http.StatusOK, response)
		return nil
	})
}

func (l *listener) run() {
	changed := *l.changed.Load()
	servers, exists := l.endpoint.servers()
	l.first = make(chan []string, len(servers))
	l.converge(servers)
	l.begin(len(servers))
	checks := time.Tick(l.patience.keepAlive)
	for exists {
		select {
		case <-l.ctx.Done():
			return
		case <-l.draining:
			return
		case <-checks: // another gateway may have ended the session
			if !l.client.Modern {
				_, err := l.sessions.get(l.ctx, l.session.key, cacheFor)
				exists = !errors.Is(err, errNoSession)
			}
		case <-changed:
			changed = *l.changed.Load()
			servers, exists = l.endpoint.servers()
			if exists && l.converge(servers) {
				l.announce()
			}
		}
	}
}

// begin opens the stream once the spawners listen, so that the client misses nothing from then on.
func (l *listener) begin(followers int) {
	granted := l.wanted
	late := time.After(l.patience.aside)
	for followers > 0 {
		select {
		case granted.Subscriptions = <-l.first:
			followers--
		case <-late:
			followers = 0
		}
	}
	switch {
	case l.client.Modern:
		l.reply.event(l.label(mcp.Notification(mcp.Acknowledged, `{"notifications":`+mcp.JSON(granted)+`}`)))
	case l.session.Version == mcp.Legacy: // clients of earlier versions may choke on an empty event
		l.reply.prime()
	default:
		l.reply.event("")
	}
	l.reply.keepAlive()
	close(l.begun)
	if l.request.Header.Get("Last-Event-Id") != "" { // nothing is replayed, and a deploy may have fallen in the gap
		l.announce()
	}
}

// converge follows these servers and no others, and reports whether that was a change.
func (l *listener) converge(servers []*server) (changed bool) {
	current := map[string]bool{}
	for _, s := range servers {
		instance := s.Value.InstanceOf(l.token.Member)
		current[instance] = true
		if l.followers[instance] == nil {
			ctx, cancel := context.WithCancel(l.ctx)
			l.followers[instance] = cancel
			changed = true
			l.running.Go(func() { l.follow(ctx, s) })
		}
	}
	for instance, cancel := range l.followers {
		if !current[instance] {
			cancel()
			delete(l.followers, instance)
			changed = true
		}
	}
	return changed
}

// follow listens to one server, again and again, and makes up for a deploy that fell in a gap.
func (l *listener) follow(ctx context.Context, s *server) {
	heard := catalogOf(s) // the last that the client knows of
	pause := firstPause
	var once sync.Once
	report := func(granted []string) {
		once.Do(func() {
			select {
			case l.first <- granted:
			default: // the stream began long ago
			}
		})
	}
	emit := func(message string) error {
		switch m := mcp.Trusted(message); m.Method {
		case mcp.Acknowledged:
			var granted []string
			for _, uri := range m.Param("notifications.resourceSubscriptions").Array() {
				granted = append(granted, uri.Str)
			}
			report(granted)
			pause = firstPause
			if now := catalogOf(l.servers.Peek(s.Key)); now != heard {
				heard = now
				l.announce()
			}
			return nil
		case mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged:
			heard = catalogOf(l.servers.Peek(s.Key))
		}
		l.notify(message)
		return nil
	}
	for {
		changed := *l.changed.Load()
		if err := l.attend(ctx, s.Key, emit); err != nil && ctx.Err() == nil {
			l.platform.Log.Debug("will listen again", "server", s.Value.Name, "error", err)
		}
		report(l.wanted.Subscriptions)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(pause):
		}
		pause = min(2*pause, lastPause)
	}
}

// attend holds one of the relay's streams open for as long as it lasts.
func (l *listener) attend(ctx context.Context, id string, emit func(string) error) error {
	s, err := l.servers.Get(ctx, id, 0)
	if err != nil {
		return err
	}
	if err := s.Value.Unavailable(); err != nil {
		return err
	}
	wanted := l.wanted
	if !l.client.Modern {
		current, err := l.sessions.get(ctx, l.session.key, 0)
		if err != nil {
			return err
		}
		wanted.Subscriptions = current.Subscriptions
	}
	request := l.compose(mcp.Listen, `{"notifications":`+mcp.JSON(wanted)+`}`)
	response, err := l.relay.Send(ctx, &l.token.Token, s, l.client, request, emit)
	return errors.Join(err, mcp.Trusted(response).Err())
}

// catalogOf changes whenever what a server lists may have.
func catalogOf(s *server) string {
	if s == nil || s.Value.Live == nil {
		return ""
	}
	return s.Value.Live.Handshake.Catalog.Digest + mcp.JSON(s.Value.Hidden)
}

// announce says that every list which the client cares about may have changed.
func (l *listener) announce() {
	if l.wanted.Tools {
		l.notify(mcp.Notification(mcp.ToolsChanged, ""))
	}
	if l.wanted.Prompts {
		l.notify(mcp.Notification(mcp.PromptsChanged, ""))
	}
	if l.wanted.Resources {
		l.notify(mcp.Notification(mcp.ResourcesChanged, ""))
	}
}

func (l *listener) notify(message string) {
	<-l.begun
	l.reply.event(l.label(message))
}

// label names the subscription in a message for a modern client.
func (l *listener) label(message string) string {
	if !l.client.Modern {
		return message
	}
	return mcp.Set(message, "params."+mcp.MetaSubscription, l.id)
}
