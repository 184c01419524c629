package spawner_test

import (
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/services/spawner"
)

func TestTighterRulesCutOffARemoteServerThatIsInUse(t *testing.T) {
	url, _ := guarded(t)
	r := start(t)
	r.allow(url)
	r.deploy(r.remote(url+"/mcp", credential))
	c := r.connect("legacy")
	r.contains(c.call("who", ""), "session ")
	r.allow("none")
	r.eventually("a denial", func() bool { return strings.Contains(c.call("who", ""), "egress policy") })
	r.eventually("the traffic", func() bool {
		traffic, _, _ := r.Store.Traffic.Get(t.Context(), r.server)
		return len(traffic.Reached) == 1 && len(traffic.Denied) == 1 && "http://"+traffic.Denied[0].Address == url
	})
}

func TestRulesThatCannotBeEnforcedAreNotIgnored(t *testing.T) {
	r := startWith(t, func(_ *spawner.Config, host *sandbox.Config) { host.Disabled = true })
	r.allow("none")
	r.contains(r.gate(r.built("legacy", "v1")).Error.Error(), "cannot be enforced with --no-sandbox")
}
