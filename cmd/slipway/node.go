package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// node runs any set of services in this process, whichever NATS they connect to.
type node struct {
	settings
	data      string
	url       string // of its API, on this machine
	adminURL  string // of --admin-listen, on this machine
	log       *slog.Logger
	metrics   *telemetry.Metrics
	host      *sandbox.Host // nil if no service here needs it
	toolchain *toolchain.Toolchain
	doors     []door
	audit     *audit.Recorder
	connect   connector

	buses    map[bus.Service]*bus.Bus
	services []service
}

// service is what a node needs of one. It may have no routes and no drain.
type service struct {
	name   bus.Service
	store  *store.Store
	run    func(context.Context) error
	routes map[string]http.Handler
	// drain ends the requests that would never end by themselves.
	drain func()
}

type (
	connector func(bus.Service) (*bus.Bus, error)
	opener    func(ctx context.Context, p job.Platform) (service, error)
)

// needsSandbox reports whether a service handles a repository's files or runs its code.
func needsSandbox(s bus.Service) bool {
	return s == bus.Fetcher || s == bus.Builder || s == bus.Spawner
}

func hasRoutes(s bus.Service) bool { return s == bus.Control || s == bus.Webhook || s == bus.Gateway }

// openNode opens the listeners and the services. Until the node serves, connections wait.
func openNode(ctx context.Context, s settings, data string, names []bus.Service, log *slog.Logger, connect connector) (_ *node, err error) {
	if err := egress.CheckProxy(); err != nil {
		return nil, err
	}
	n := &node{settings: s, data: data, log: log, connect: connect, metrics: telemetry.NewMetrics(), buses: map[bus.Service]*bus.Bus{}}
	defer func() {
		if err != nil {
			n.close()
		}
	}()
	if slices.ContainsFunc(names, needsSandbox) {
		if err := n.openHost(); err != nil {
			return nil, err
		}
	}
	if err := n.openDoors(); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := n.add(ctx, name); err != nil {
			return nil, err
		}
	}
	n.metrics.OnScrape(n.measureReady)
	return n, nil
}

func (n *node) openHost() error {
	tmpfs, err := strconv.ParseBool(cmp.Or(os.Getenv("MCP_USE_TMPFS"), "false"))
	if err != nil {
		return errors.New("MCP_USE_TMPFS takes true or false")
	}
	n.toolchain = toolchain.New(toolchain.Config{Size: n.toolsSize, NodeMirror: n.nodeMirror, Log: n.log})
	n.host, err = sandbox.Open(sandbox.Config{Dir: n.data, Disabled: n.noSandbox, Tmpfs: tmpfs, Roots: trustedRoots(), Log: n.log})
	if err == nil && n.noSandbox {
		n.log.Warn("there is no sandbox: whatever is deployed runs as this user, with its files and network")
	}
	return err
}

// add opens a service on a connection of its own. It waits for a cluster that is still starting, and for its control.
func (n *node) add(ctx context.Context, name bus.Service) error {
	warnAt := time.Now().Add(time.Second)
	for {
		err := n.tryAdd(ctx, name)
		if !unreachable(err) && !bus.Unavailable(err) && !errors.Is(err, store.ErrNotCreated) {
			return err
		}
		if time.Now().After(warnAt) { // by the clock, since one try can take long
			warnAt = time.Now().Add(10 * time.Second)
			n.log.Warn("waiting to start", "service", name, "error", err)
		}
		if !wait.For(ctx, 250*time.Millisecond) {
			return err
		}
	}
}

// unreachable reports whether NATS had no address yet, or died or fell silent during the greeting. A refusal by TLS is not such an error.
func unreachable(err error) bool {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Op == "dial" || network.Op == "read" || network.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (n *node) tryAdd(ctx context.Context, name bus.Service) (err error) {
	b := n.buses[name]
	if b == nil {
		if b, err = n.connect(name); err != nil {
			return err
		}
		b.Conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			n.log.Warn("NATS reported an error", "service", name, "error", err)
		})
		n.buses[name] = b
	}
	records, err := store.Open(ctx, b)
	if err != nil {
		return err
	}
	if name != bus.Webhook {
		if err := n.openAudit(ctx, b, records); err != nil {
			return err
		}
	}
	open := n.openers()[name]
	s, err := open(ctx, job.Platform{Bus: b, Store: records, Log: n.log.With("service", name), Metrics: n.metrics, Audit: n.audit})
	if err != nil {
		return err
	}
	s.name, s.store = name, records
	n.services = append(n.services, s)
	return nil
}

// keys is the folder that has what all replicas of a service share.
func (n *node) keys(name bus.Service) string {
	if n.credentials == "" {
		return n.data
	}
	return filepath.Join(n.credentials, string(name))
}

func (n *node) keyFile(name bus.Service) string {
	return filepath.Join(n.keys(name), cluster.KeyFile(name))
}

func (n *node) close() {
	n.closeDoors()
	n.closeAudit()
	if n.host != nil {
		if err := n.host.Close(); err != nil {
			n.log.Warn("left cgroups for the next start to remove", "error", err)
		}
	}
	for _, b := range n.buses {
		b.Close()
	}
}
