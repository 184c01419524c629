// Package control decides what should run: it opens deployments, makes releases live, and finishes
// what stalled. Its exported methods that take a Caller are the operations; each does its own
// authorization, and refuses with a *client.Error. The API (routes.go) is one face of them.
//
// A deployment begins with a request (deploy.go) or a head that has moved (push.go). Either opens it (open.go), other
// services fetch, build and gate it, and flip.go makes it live. Whatever a crash cuts short, reconcile.go finishes.
package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const flipWorkers = 2

// Config is what control needs. Zero durations take the defaults.
type Config struct {
	job.Platform
	// PublicURL is where clients reach the gateway, such as https://mcp.example.com.
	PublicURL string
	// DashboardURL is where browsers reach the dashboard.
	DashboardURL string
	// SignIn is nil unless there is an identity provider.
	SignIn *access.SignIn
	Agents Agents
	// KeyFile has the key that control's replicas share. With it they also share the operator's token.
	KeyFile string

	InstanceWait time.Duration // for instances to restart or stop: 60 s
	IdleTimeout  time.Duration // for a client that sends or reads nothing of a body: 60 s
}

// Control is the service. Its operations work only while it runs.
type Control struct {
	cfg   Config
	store *store.Store
	relay *relay.Client
	// running ends with Run, and every request with it. reading ends at Drain already.
	running, reading context.Context
	stop, drain      context.CancelFunc

	servers     *store.Mirror[deployment.Server]
	deployments *store.Mirror[deployment.Deployment]
	heads       *store.Mirror[deployment.Head]
	instances   *store.Mirror[deployment.Instance]
	members     *store.Mirror[store.Member]
	guard       *access.Guard
	arrivals    arrivals
	tallies     audit.Tallies
	signIns     paces
	stirred     stirred
}

// New returns a Control, which must then be run.
func New(cfg Config) (*Control, error) {
	if !isBaseURL(cfg.PublicURL) {
		return nil, fmt.Errorf("%q cannot be the public URL; give one such as https://mcp.example.com", cfg.PublicURL)
	}
	cfg.PublicURL = strings.TrimRight(cfg.PublicURL, "/")
	cfg.InstanceWait = cmp.Or(cfg.InstanceWait, time.Minute)
	cfg.IdleTimeout = cmp.Or(cfg.IdleTimeout, time.Minute)
	cfg.Agents = cfg.Agents.withDefaults()
	c := &Control{cfg: cfg, store: cfg.Store, stirred: stirred{any: make(chan struct{}, 1)}}
	var err error
	if c.relay, err = relay.NewClient(cfg.Platform); err != nil {
		return nil, err
	}
	c.running, c.stop = context.WithCancel(context.Background())
	c.reading, c.drain = context.WithCancel(c.running)
	c.servers = store.NewMirror(c.store.Servers, func(server store.Entry[deployment.Server]) {
		if server.Value.Removed != nil {
			c.relay.Forget(server.Key)
		}
		c.stir(server.Key)
	})
	c.deployments = store.NewMirror(c.store.Deployments, func(e store.Entry[deployment.Deployment]) { c.stir(e.Key) })
	c.heads = store.NewMirror(c.store.Heads, func(e store.Entry[deployment.Head]) { c.stir(e.Key) })
	c.instances = store.NewMirror(c.store.Instances, nil)
	c.members = store.NewMirror(c.store.Members, nil)
	c.guard = access.NewGuard(c.store)
	cfg.Metrics.OnScrape(c.measureQueues)
	cfg.Metrics.OnScrape(c.measureNATS)
	cfg.Metrics.PushToLive.WithLabelValues() // a rate needs the zero before the first
	return c, nil
}

func isBaseURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?#@") {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// Run deploys pushes, makes releases live and reconciles, until ctx ends.
func (c *Control) Run(ctx context.Context) error {
	defer c.relay.Close()
	defer c.stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, m := range c.mirrors() {
		group.Go(func() error { return m.Run(ctx) })
	}
	group.Go(func() error { return c.cfg.Work(ctx, deployment.Flip, flipWorkers, c.flip) })
	group.Go(func() error { c.keep(ctx, "reconcile", reconcileEvery, c.reconcile); return nil })
	group.Go(func() error { c.keep(ctx, "sweep", sweepEvery, c.sweep); return nil })
	group.Go(func() error { c.keepRechecking(ctx); return nil })
	group.Go(func() error { c.keepFollowing(ctx); return nil })
	return group.Wait()
}

// Drain ends the requests that only read, such as a followed log, so that a shutdown need not wait for them.
func (c *Control) Drain() { c.drain() }

// Draining is closed once requests that only read are to end.
func (c *Control) Draining() <-chan struct{} { return c.reading.Done() }

type mirror interface {
	Run(context.Context) error
	Sync(context.Context) error
}

func (c *Control) mirrors() []mirror {
	return []mirror{c.servers, c.deployments, c.heads, c.instances, c.members, c.guard}
}

// sync lets the mirrors show every write made so far, by any replica.
func (c *Control) sync(ctx context.Context) error {
	for _, m := range c.mirrors() {
		if err := m.Sync(ctx); err != nil {
			return err
		}
	}
	return nil
}

// writeTimeout bounds an operation that is detached.
const writeTimeout = time.Minute

// detach lets an operation of several writes go on if its caller leaves. Otherwise it would stop halfway, and
// could not tell where: a write that is cut short may still land.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
}

// errSkip ends an update without a write.
var errSkip = errors.New("nothing to change")

// ignore returns err unless it is one of those expected.
func ignore(err error, expected ...error) error {
	for _, e := range expected {
		if errors.Is(err, e) {
			return nil
		}
	}
	return err
}

// distinct returns what is in any of the lists, once and in order.
func distinct(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
