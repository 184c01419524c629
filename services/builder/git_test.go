package builder_test

import (
	"encoding/json"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

func TestAnInstallThatLostItsFetcherIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	var asked atomic.Int32
	_, err := r.Bus.Conn.Subscribe(bus.GitSubject, func(m *nats.Msg) {
		reply := bus.GitReply{Host: "github.example.com", Owners: []string{"acme"}}
		if asked.Add(1) == 1 {
			reply = bus.GitReply{Error: "context canceled", Passing: true}
		}
		data, _ := json.Marshal(reply)
		_ = m.Respond(data)
	})
	must(t, err)
	d := r.fetched(source(t, map[string]string{
		"package.json": "{}", "index.js": "", "slipway.toml": `install = 'test -n "$GIT_CONFIG_COUNT"'`,
	}), plan.Options{})
	d.Source.Kind = deployment.GitHub
	d = storetest.Do(t, r.Platform, d)
	if d.Release == nil || asked.Load() != 2 {
		t.Errorf("after %d attempts: %v\n%s", asked.Load(), d.Error, r.log(d))
	}
}
