package store_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func startCluster(t *testing.T) (servers []*server.Server) {
	var routes []*url.URL
	var reserved []net.Listener
	for range 3 {
		l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		reserved, routes = append(reserved, l), append(routes, &url.URL{Scheme: "nats", Host: l.Addr().String()})
	}
	for i, l := range reserved {
		s, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("nats-", i), JetStream: true, StoreDir: t.TempDir(), NoSigs: true, Host: "127.0.0.1", Port: server.RANDOM_PORT,
			Routes: routes, Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port},
		})
		must(t, err, l.Close())
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	return servers
}

func TestTheLossOfOneServerOfThreeIsCounted(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	await := func(what string, done func(context.Context) bool) {
		for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
			try, cancel := context.WithTimeout(ctx, time.Second)
			ok := done(try)
			if cancel(); ok {
				return
			}
		}
		t.Fatal("never " + what)
	}
	servers := startCluster(t)
	b, err := bus.Connect("", bus.Control, nats.InProcessServer(servers[0]))
	must(t, err)
	defer b.Close()
	s := new(store.Store)
	await("created", func(ctx context.Context) bool {
		return servers[0].JetStreamIsCurrent() && store.Prepare(ctx, b) == nil && s.OpenMeta(ctx, b) == nil
	})
	lost := func(want int) func(context.Context) bool {
		return func(ctx context.Context) bool { n, err := s.LostReplicas(ctx); return err == nil && n == want }
	}
	await("whole", lost(0))
	servers[2].Shutdown()
	await("one lost", lost(1))
}
