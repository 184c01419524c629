package control_test

import (
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func TestOnlyDataOnANodeThatIsGoneIsDiscarded(t *testing.T) {
	h := start(t)
	h.work(nil)
	instance := h.hold(h.live(from("acme/weather")))
	instance.Data = true
	check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
	refused(t, failure(h.api.DiscardData(h.ctx, "weather", "")), client.Invalid, "nothing was discarded")

	check(h.Store.Nodes.Delete(h.ctx, instance.Node))
	s := must(h.api.Status(h.ctx, "weather"))
	equal(t, s.State+": "+s.Instances[0].Reason, "stranded: "+instance.WaysOut("weather"))
	must(h.api.AddMember(h.ctx, client.Member{Name: "ada"}))
	refused(t, failure(h.api.DiscardData(h.ctx, "weather", "ada")), client.Invalid, "nothing was discarded")
	equal(t, must(h.api.DiscardData(h.ctx, "weather", "admin")).State, "live")
	freed := get(h, h.Store.Instances, instance.Key())
	equal(t, freed.Node == "" && !freed.Data && freed.Epoch == instance.Epoch+1, true)
}

func TestANodeThatNeverReturnsDoesNotKeepATombstone(t *testing.T) {
	h := start(t)
	h.work(nil)
	instance := h.hold(h.live(from("acme/weather")))
	check(h.api.Remove(h.ctx, "weather", true))
	h.reconcile(31 * day)
	equal(t, count(h, h.Store.Instances), 1)
	check(h.Store.Nodes.Delete(h.ctx, instance.Node))
	h.reconcile(29 * day)
	equal(t, count(h, h.Store.Instances), 1)
	h.reconcile(31 * day)
	h.reconcile(31 * day)
	equal(t, count(h, h.Store.Instances)+count(h, h.Store.Servers), 0)
}
