package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// runNode is the life of `up` and of `serve`. announce runs beside the services, once they are open.
func (c *cli) runNode(ctx context.Context, s settings, names []bus.Service, announce func(context.Context, *node) error) error {
	stop, hurry := interrupts(ctx)
	h, err := openHome(ctx, c.data, s.nats, s.credentials)
	if err != nil {
		return err
	}
	defer h.close()
	n, err := openNode(stop, s, c.data, names, h.log, h.connect)
	if err != nil {
		return err
	}
	defer n.close()

	var announcing sync.WaitGroup
	defer announcing.Wait()
	announcing.Go(func() {
		// The platform stays up after a failed first deploy: it has other servers, and the failure's logs.
		if err := announce(stop, n); err != nil && stop.Err() == nil {
			c.notes.printf("slipway: %v\n", err)
		}
	})
	return n.serve(stop, hurry)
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
