package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

// node runs any set of services in this process, whichever NATS they connect to.
type node struct {
	settings
	data      string
	url       string // of its API, on this machine
	log       *slog.Logger
	metrics   *telemetry.Metrics
	host      *sandbox.Host
	toolchain *toolchain.Toolchain
	doors     []door
	audit     *audit.Recorder
	connect   connector

	buses    []*bus.Bus
	services []service
}

// service is what a node needs of one. Only name and run are always set.
type service struct {
	name   string
	run    func(context.Context) error
	routes map[string]http.Handler
	// drain ends the requests that would never end by themselves.
	drain func()
}

type (
	connector func(ctx context.Context, service string) (*bus.Bus, error)
	opener    func(ctx context.Context, p job.Platform) (service, error)
)

// openNode opens what services share, and the listeners. Until the node serves, connections wait.
func openNode(s settings, data string, log *slog.Logger, connect connector) (*node, error) {
	tmpfs, err := strconv.ParseBool(cmp.Or(os.Getenv("MCP_USE_TMPFS"), "false"))
	if err != nil {
		return nil, errors.New("MCP_USE_TMPFS takes true or false")
	}
	if err := egress.CheckProxy(); err != nil {
		return nil, err
	}
	n := &node{settings: s, data: data, log: log, connect: connect, metrics: telemetry.NewMetrics(), toolchain: toolchain.New(toolchain.Config{Size: s.toolsSize, NodeMirror: s.nodeMirror, Log: log})}
	if n.host, err = sandbox.Open(sandbox.Config{Dir: data, Disabled: s.noSandbox, Tmpfs: tmpfs, Roots: trustedRoots(), Log: log}); err != nil {
		return nil, err
	}
	if err := n.openDoors(); err != nil {
		n.closeDoors()
		return nil, errors.Join(err, n.host.Close())
	}
	if s.noSandbox {
		log.Warn("there is no sandbox: whatever is deployed runs as this user, with its files and network")
	}
	return n, nil
}

// add opens a service on a connection of its own.
func (n *node) add(ctx context.Context, name string, open opener) error {
	b, err := n.connect(ctx, name)
	if err != nil {
		return err
	}
	n.buses = append(n.buses, b)
	records, err := store.Open(ctx, b.JS)
	if err == nil {
		err = n.openAudit(ctx, b, records)
	}
	if err != nil {
		return err
	}
	s, err := open(ctx, job.Platform{Bus: b, Store: records, Log: n.log.With("service", name), Metrics: n.metrics, Audit: n.audit})
	if err != nil {
		return err
	}
	s.name = name
	n.services = append(n.services, s)
	return nil
}

func (n *node) close() {
	n.closeDoors()
	n.closeAudit()
	if err := n.host.Close(); err != nil {
		n.log.Warn("left cgroups for the next start to remove", "error", err)
	}
	for _, b := range n.buses {
		b.Close()
	}
}

// serve runs the services until ctx ends or one fails. Requests then get time to finish, unless hurry ends too.
func (n *node) serve(ctx, hurry context.Context) error {
	working, endWork := context.WithCancel(context.WithoutCancel(ctx))
	defer endWork()
	group, serving := errgroup.WithContext(ctx)
	for _, s := range n.services {
		group.Go(func() error {
			err := s.run(working)
			if err == nil && working.Err() == nil {
				err = errors.New("it ended with no reason")
			}
			if err != nil && !errors.Is(err, working.Err()) {
				return fmt.Errorf("the %s service stopped: %w", s.name, err)
			}
			return nil
		})
	}
	go returnMemory(serving)
	var servers []*http.Server
	for _, d := range n.doors {
		server := &http.Server{
			Handler:           d.routes(),
			ReadHeaderTimeout: 10 * time.Second,
			IdleTimeout:       2 * time.Minute,
			MaxHeaderBytes:    64 << 10,
			ErrorLog:          slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
		}
		group.Go(func() error {
			if err := server.Serve(d); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		servers = append(servers, server)
	}

	<-serving.Done()
	n.drain(hurry, servers)
	endWork()
	return group.Wait()
}

func (n *node) drain(ctx context.Context, servers []*http.Server) {
	n.log.Info("stopping; a second signal cuts off the calls under way", "timeout", n.shutdown.String())
	for _, s := range n.services {
		if s.drain != nil {
			s.drain()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, n.shutdown)
	defer cancel()
	var closing sync.WaitGroup
	for _, server := range servers {
		closing.Go(func() {
			if server.Shutdown(ctx) != nil {
				n.log.Warn("cut off the calls that had not finished")
				server.Close()
			}
		})
	}
	closing.Wait()
}
