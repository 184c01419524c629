package control_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/services/control"
)

// hold gives the first member a running instance on a node that is alive.
func (h *harness) hold(server deployment.Server) deployment.Instance {
	member := must(h.Store.Members.List(h.ctx, ">"))[0].Key
	instance := deployment.Instance{Server: server.ID, Member: member, Node: "node", State: deployment.Running}
	check(h.Store.Nodes.Put(h.ctx, instance.Node, time.Now()))
	check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
	return instance
}

func TestRestartAndStopWaitForInstances(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.live(from("acme/weather"))
	instance := h.hold(server)
	go func() {
		await(h, h.Store.Servers, server.ID, func(s deployment.Server) bool { return s.Restarts == 1 })
		instance.Restarts, instance.State = 1, deployment.Dormant
		check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
		await(h, h.Store.Servers, server.ID, func(s deployment.Server) bool { return s.Stopped })
		instance.State = deployment.Stopped
		check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
	}()
	show := func(s client.Server) string {
		return fmt.Sprint(s.State, " ", s.Instances[0].Member, " ", s.Instances[0].State)
	}
	equal(t, show(must(h.api.Restart(h.ctx, "weather"))), "live admin dormant")
	equal(t, show(must(h.api.Stop(h.ctx, "weather"))), "stopped admin stopped")
	refused(t, failure(h.api.Restart(h.ctx, "weather")), client.Invalid, "slipway start weather")
	equal(t, h.live(from("acme/weather")).Stopped, true)
	equal(t, must(h.api.Start(h.ctx, "weather")).State, "live")
}

func TestWaitingIsBoundedAndNotForDeadNodes(t *testing.T) {
	h := start(t, func(cfg *control.Config) { cfg.InstanceWait = time.Second })
	h.work(nil)
	instance := h.hold(h.live(from("acme/weather")))
	refused(t, failure(h.api.Restart(h.ctx, "weather")), client.Timeout, "is saved")
	refused(t, failure(h.api.Stop(h.ctx, "weather")), client.Timeout, "is saved")
	check(h.Store.Nodes.Delete(h.ctx, instance.Node))
	equal(t, must(h.api.Stop(h.ctx, "weather")).Stopped, true)
}

func TestCrashShowsInTheList(t *testing.T) {
	h := start(t)
	h.work(nil)
	instance := h.hold(h.live(from("acme/weather")))
	instance.State, instance.Reason = deployment.Crashed, "exit 3"
	check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
	s := must(h.api.List(h.ctx))[0]
	equal(t, s.State+", "+s.Instances[0].Reason, "crashed, exit 3")
}
