package control_test

import (
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestWhatWasAddedAsItsTeamWentIsRemoved(t *testing.T) {
	h := start(t)
	h.work(nil)
	kept := h.live(from("acme/weather"))
	must(h.api.AddTeam(h.ctx, "brief"))
	team, api := get(h, h.Store.Names, store.TeamKey("brief")), client.New(h.url, h.secret, "brief")
	must(api.AddMember(h.ctx, client.Member{Name: "late"}))
	late := must(api.Deploy(h.ctx, from("acme/late")))
	must(api.Follow(h.ctx, late.Name, late.Deployment.ID, func(client.Event) error { return nil }))
	id := get(h, h.Store.Names, store.ServerKey(team, "late"))

	check(h.Store.Teams.Delete(h.ctx, team)) // as by a removal that had found the team empty
	h.reconcile(0)
	removed := get(h, h.Store.Servers, id).Removed
	equal(t, removed != nil && removed.Purge, true)
	h.reconcile(time.Hour)
	equal(t, count(h, h.Store.Servers), 1)
	equal(t, count(h, h.Store.Members), 1)
	equal(t, h.record("weather").Live.Deployment, kept.Live.Deployment)
}
