package control_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func TestDeploysAtOnceDoNotPassTheLimitOnServers(t *testing.T) {
	h := start(t)
	must(h.api.SetLimit(h.ctx, "servers", 3))
	var deploys sync.WaitGroup
	for i := range 12 {
		deploys.Go(func() {
			if _, err := h.api.Deploy(h.ctx, from(fmt.Sprint("acme/s", i))); err != nil && client.CodeOf(err) != client.Limited {
				t.Error(err)
			}
		})
	}
	deploys.Wait()
	servers := must(h.api.List(h.ctx))
	equal(t, len(servers), 3)
	must(h.api.Deploy(h.ctx, from("acme/"+servers[0].Name)))
	refused(t, failure(h.api.Deploy(h.ctx, from("acme/more"))), client.Limited, "limit on servers (3)")
	check(h.api.Remove(h.ctx, servers[0].Name, false))
	must(h.api.Deploy(h.ctx, from("acme/more")))
}
