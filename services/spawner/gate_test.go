package spawner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/spawner"
)

func (r *rig) sealed(name, value string) map[string]string {
	id, err := access.Seal(r.Context(), r.Store, r.server, value)
	r.must(err)
	return map[string]string{name: id}
}

func TestTheGateLearnsErasAndEveryPageOfTools(t *testing.T) {
	r := start(t)
	for era, want := range map[string][2]string{
		"legacy": {"2025-06-18", ""}, "fragile": {"2025-06-18", ""}, "modern": {"", mcp.Modern}, "dual": {"2025-06-18", mcp.Modern},
	} {
		d := r.deploy(r.built(era, "v1"))
		equal(r, era, [2]string{d.Handshake.Legacy, d.Handshake.Modern}, want)
		listed := r.connect("legacy").send(t.Context(), mcp.Request("1", mcp.ListTools, ""))
		equal(r, "tools", gjson.Get(listed.Result, "tools.#.name").Raw, `["first","second"]`)
	}
	equal(r, "an instance made by listing", r.instance().State, "")
}

func TestACatalogIsStoredAgainOnlyIfItDiffersOrForARedeploy(t *testing.T) {
	r := start(t)
	live := r.deploy(r.built("legacy", "v1"))
	shares := func(trigger deployment.Trigger, digest string) bool {
		d := r.built("legacy", "v1")
		d.Trigger, d.Base = trigger, &deployment.Pointer{Handshake: live.Handshake}
		d.Base.Handshake.Catalog.Digest = digest
		return r.deploy(d).Handshake.Catalog.Name == live.Handshake.Catalog.Name
	}
	equal(r, "the same", shares(deployment.ByPush, live.Handshake.Catalog.Digest), true)
	equal(r, "another", shares(deployment.ByPush, "another"), false)
	equal(r, "a redeploy", shares(deployment.ByRedeploy, live.Handshake.Catalog.Digest), false)
}

func TestAnExitBeforeTheHandshakeShowsMaskedStderr(t *testing.T) {
	r := start(t)
	d := r.built("broken", "v1")
	d.Settings.Env = r.sealed("DATABASE", "postgres://hunter2")
	d = r.gate(d)
	equal(r, "phase", d.Error.Phase, deployment.Starting)
	log := storetest.Log(t, r.Platform, bus.BuildLog(d.Server, d.ID))
	for _, shown := range []string{d.Error.Cause, log} {
		r.contains(shown, "exited with code 1", "no database at ***")
		equal(r, "the secret shows", strings.Contains(shown, "hunter2"), false)
	}
	r.eventually("the directory unmounted", func() bool { return len(r.volumes()) == 0 })
}

func TestASilentServerFailsTheGateInTime(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Handshake = 300 * time.Millisecond })
	r.contains(r.gate(r.built("silent", "v1")).Error.Cause, "did not finish the MCP handshake", "300ms")
}

func TestAMissingRequiredVariableIsNamed(t *testing.T) {
	r := start(t)
	d := r.built("legacy", "v1")
	d.Release.RequiredEnv, d.Settings.Env = []string{"GIVEN", "API_KEY"}, r.sealed("GIVEN", "value")
	failure := r.gate(d).Error.Error()
	r.contains(failure, "API_KEY")
	equal(r, "names the given one", strings.Contains(failure, "GIVEN"), false)
}

func TestTheGatesDataHasTheQuotaToo(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Data = 1 << 20 })
	d := r.built("hoarding", "v1")
	r.contains(r.gate(d).Error.Cause, "over quota", "1.0 MiB")
}
