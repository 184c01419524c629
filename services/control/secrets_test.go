package control_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func secret(name, value string) client.SecretsRequest {
	return client.SecretsRequest{Env: map[string]string{name: value}}
}

func TestReconcileOffersATeamsSecretOnceAndCollectsOnlyWhatIsUnused(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.live(from("acme/weather"))
	must(h.api.SetTeamSecrets(h.ctx, secret("KEY", "old")))
	must(h.api.SetTeamSecrets(h.ctx, secret("SPARE", "x")))
	equal(t, h.configure(client.SettingsRequest{TeamKeys: []string{"KEY"}, MemberKeys: []string{"OWN"}}), "live 1 []")
	must(h.api.SetOwnSecrets(h.ctx, "weather", secret("OWN", "first")))
	must(h.api.SetOwnSecrets(h.ctx, "weather", secret("OWN", "second")))

	// A replica wrote this, and was killed.
	id := must(access.Seal(h.ctx, h.Store, server.Team, "new"))
	must(h.Store.Variables.Update(h.ctx, server.Team, func(v *deployment.Variables) error { v.Env["KEY"] = id; return nil }))
	h.reconcile(time.Second)
	equal(t, h.follow(h.status()).State, deployment.Live)
	h.reconcile(day)
	equal(t, fmt.Sprint(h.record("weather").Count, " ", h.record("weather").Live.Settings.Team["KEY"]), "3 "+id)
	equal(t, count(h, h.Store.Secrets), 3)

	equal(t, h.api.Remove(h.ctx, "weather", false), nil)
	equal(t, count(h, h.Store.Secrets), 2)
	equal(t, count(h, h.Store.Variables), 1)
}

func TestARemovedMembersSecretsAreDeleted(t *testing.T) {
	h := start(t)
	h.work(nil)
	h.live(from("acme/weather"))
	h.configure(client.SettingsRequest{MemberKeys: []string{"OWN"}})
	must(h.api.AddMember(h.ctx, client.Member{Name: "staff"}))
	staff := client.New(h.url, must(h.api.AddToken(h.ctx, client.TokenRequest{Name: "own", Member: "staff"})).Secret, "default")
	must(h.api.SetOwnSecrets(h.ctx, "weather", secret("OWN", "kept")))
	must(staff.SetOwnSecrets(h.ctx, "weather", secret("OWN", "first")))
	must(staff.SetOwnSecrets(h.ctx, "weather", secret("OWN", "second")))
	equal(t, count(h, h.Store.Secrets), 3)
	must(h.api.RemoveMember(h.ctx, "staff"))
	equal(t, count(h, h.Store.Secrets), 1)
	equal(t, count(h, h.Store.Variables), 1)
}
