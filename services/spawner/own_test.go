package spawner_test

import (
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func TestARemoteServerThatRefusesPlaceholdersKeepsItsTools(t *testing.T) {
	url, _ := guarded(t)
	r := start(t)
	r.allow(url)
	first := r.deploy(r.remote(url+"/mcp", credential))
	base := &deployment.Pointer{Release: *first.Release, Handshake: first.Handshake}

	d := r.remote(url+"/mcp", "Bearer outdated")
	d.Base, d.Settings.MemberKeys = base, []string{"Authorization"}
	r.contains(r.gate(d).Error.Cause, "401")

	d.ID, d.Settings.Env = deployment.NewID(), nil
	equal(r, "handshake", r.deploy(d).Handshake, first.Handshake)
}
