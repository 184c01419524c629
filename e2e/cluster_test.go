//go:build linux

package e2e

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
)

var natsServer = sync.OnceValues(func() (string, error) {
	program := filepath.Join(filepath.Dir(binary), "nats-server")
	return program, clustertest.BuildNATS("..", program)
})

// checkBuildersCredential is part of TestFaults, which has a cluster.
func checkBuildersCredential(t *testing.T, c *clustertest.Cluster) {
	b, err := cluster.Connect(c.NATSURLs, c.Credentials, bus.Builder)
	check(t, err)
	defer b.Close()
	refusals := make(chan error, 1)
	b.Conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })
	refused := func(subject string, err error) {
		t.Helper()
		check(t, err)
		select {
		case err := <-refusals:
			contains(t, err.Error(), "Permissions Violation", subject)
		case <-time.After(patience):
			t.Fatalf("a builder may use %s", subject)
		}
	}
	for _, bucket := range []string{"secrets", "tokens", "variables", "people", "sessions", "tickets"} {
		for _, api := range []string{"STREAM.INFO.KV_" + bucket, "STREAM.MSG.GET.KV_" + bucket, "STREAM.SNAPSHOT.KV_" + bucket,
			"DIRECT.GET.KV_" + bucket + ".$KV." + bucket + ".key", "CONSUMER.CREATE.KV_" + bucket + ".mine", "STREAM.CREATE.copy", "STREAM.UPDATE.KV_builds"} {
			refused(api, b.Conn.PublishRequest("$JS.API."+api, b.Conn.NewInbox(), nil))
		}
	}
	for _, subject := range []string{">", "$KV.>", "_INBOX_control.>", "call.>", "reply.>"} {
		_, err := b.Conn.SubscribeSync(subject)
		refused(subject, err)
	}
	refused("$KV.meta.recipient", b.Conn.Publish("$KV.meta.recipient", nil))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	deployments, err := b.JS.Stream(ctx, "KV_deployments")
	check(t, err)
	equal(t, deployments.CachedInfo().Config.Replicas, 3)
}
