// Package gateway speaks MCP over HTTP to clients of both eras, and authenticates them. It answers
// what concerns the connection itself, and relays everything else to the spawners as raw JSON.
package gateway

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Config is what a gateway needs.
type Config struct {
	job.Platform
	// PublicURL is where clients reach slipway. Pages of its origin, and of Origins, may call it.
	PublicURL string
	Origins   []string
	// Provider, if any, issues access tokens for the endpoints.
	Provider *access.Provider
}

// server is a server's record as the gateway last saw it.
type server = store.Entry[deployment.Server]

// patience is how long the gateway waits for each thing.
type patience struct {
	body      time.Duration // for a request's body to arrive
	write     time.Duration // for a client to take one piece of a reply
	keepAlive time.Duration // before breaking a reply's silence
	detached  time.Duration // for a call whose legacy client has gone
	aside     time.Duration // for a spawner, when the client can be answered without it
}

// Gateway serves the endpoints of every team.
type Gateway struct {
	platform  job.Platform
	publicURL string
	provider  *access.Provider
	origins   map[string]bool
	patience  patience
	relay     *relay.Client
	sessions  *sessions
	ledger    *ledger
	indexes   sync.Map // server id to *index

	names   *store.Mirror[string]
	servers *store.Mirror[deployment.Server]
	guard   *access.Guard
	// changed is closed and replaced whenever a server's record changes.
	changed atomic.Pointer[chan struct{}]

	draining chan struct{}
	drain    sync.Once
}

// New returns a gateway, which must then be Run.
func New(config Config) (*Gateway, error) {
	origins, err := allowedOrigins(config.PublicURL, config.Origins)
	if err != nil {
		return nil, err
	}
	client, err := relay.NewClient(config.Platform)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		platform:  config.Platform,
		publicURL: strings.TrimRight(config.PublicURL, "/"),
		provider:  config.Provider,
		origins:   origins,
		patience: patience{
			body: 2 * time.Minute, write: 30 * time.Second, keepAlive: 10 * time.Second,
			detached: 5 * time.Minute, aside: 2 * time.Second,
		},
		relay:    client,
		sessions: newSessions(config.Platform),
		ledger:   &ledger{members: map[string]*account{}},
		draining: make(chan struct{}),
	}
	g.changed.Store(new(make(chan struct{})))
	g.names = store.NewMirror(config.Store.Names, nil)
	g.servers = store.NewMirror(config.Store.Servers, g.serverChanged)
	g.guard = access.NewGuard(config.Store)
	return g, nil
}

// Run keeps the gateway's view of the store current until ctx ends, and then ends any call still
// open. To let calls finish, Drain and shut the HTTP server down first.
func (g *Gateway) Run(ctx context.Context) error {
	defer g.relay.Close()
	defer g.ledger.end(errStopped, func(*call) bool { return true })
	defer g.Drain()
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{g.names.Run, g.servers.Run, g.guard.Run, g.sessions.sweep} {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

// Handler serves the paths under /t/.
func (g *Gateway) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, pattern := range g.Patterns() {
		mux.HandleFunc(pattern, g.serve)
	}
	return mux
}

// Patterns lists what Handler serves.
func (*Gateway) Patterns() []string { return []string{"/t/{team}/mcp", "/t/{team}/{server}/mcp"} }

// Drain ends the streams that only listen, now and from now on, so that a shutdown waits for calls alone.
func (g *Gateway) Drain() { g.drain.Do(func() { close(g.draining) }) }

func (g *Gateway) serverChanged(s server) {
	if s.Deleted || s.Value.Removed != nil {
		g.relay.Forget(s.Key)
		g.indexes.Delete(s.Key)
	}
	next := make(chan struct{})
	close(*g.changed.Swap(&next))
}
