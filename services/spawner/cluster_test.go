package spawner

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

func TestANodeWhoseLeaseExpiresIsForgotten(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s := &Spawner{Config: Config{Platform: storetest.New(t)}, node: "self", lease: 100 * time.Millisecond}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	ended := make(chan error)
	go func() { ended <- s.watchPeers(ctx) }()
	defer func() {
		cancel()
		must(<-ended)
	}()
	awaitPeers := func(want ...string) {
		t.Helper()
		for range wait.Every(ctx, 20*time.Millisecond) {
			must(s.Store.Nodes.Put(ctx, "self", time.Time{}))
			var got []string
			for node := range s.peers.Range {
				got = append(got, node.(string))
			}
			slices.Sort(got)
			if slices.Equal(got, want) {
				return
			}
		}
		t.Fatalf("the peers never were %v", want)
	}

	must(s.Store.Nodes.Put(ctx, "kept", time.Time{}))
	must(s.Store.Nodes.Put(ctx, "lost", time.Time{}))
	awaitPeers("kept", "lost")
	leases, err := s.Bus.JS.Stream(ctx, "KV_nodes")
	must(err)
	must(leases.Purge(ctx, jetstream.WithPurgeSubject("$KV.nodes.lost"))) // as silent as an expiry
	awaitPeers("kept")
}
