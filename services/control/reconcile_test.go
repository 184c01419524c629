package control_test

import (
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// killedDeploy makes the first writes of a deploy to a server, which may be new: the name, a secret,
// the deployment, and the server. It returns what the deploy meant to leave.
func (h *harness) killedDeploy(server deployment.Server, writes int) (deployment.Server, deployment.Deployment) {
	if server.ID == "" {
		server.ID, server.Team, server.Source = deployment.NewID(), h.team(), from("acme/"+server.Name).Source
	}
	d := deployment.Deployment{
		ID: deployment.NewID(), Server: server.ID, Team: server.Team, Name: server.Name,
		Number: server.Count + 1, Source: server.Source, Job: deployment.Fetch,
	}
	d.Enter(deployment.Queued, time.Now())
	server.Newest, server.Count = d.ID, d.Number
	for _, write := range []func(){
		func() { check(h.Store.Names.Put(h.ctx, store.ServerKey(server.Team, server.Name), server.ID)) },
		func() {
			d.Settings.Env = map[string]string{"KEY": must(access.Seal(h.ctx, h.Store, server.ID, "x"))}
			server.Settings = d.Settings
		},
		func() { check(h.Store.Deployments.Put(h.ctx, d.Key(), d)) },
		func() { check(h.Store.Servers.Put(h.ctx, server.ID, server)) },
	}[:writes] {
		write()
	}
	return server, d
}

func (h *harness) ending(d deployment.Deployment) deployment.State {
	return h.follow(client.Server{Name: d.Name, Deployment: client.Deployment{ID: d.ID}}).State
}

func TestDeployKilledBeforeItCountsLeavesNoTrace(t *testing.T) {
	h := start(t)
	h.work(nil)
	names := []string{"named", "sealed", "written"}
	for i, name := range names {
		h.killedDeploy(deployment.Server{Name: name}, i+1)
		refused(t, failure(h.api.Status(h.ctx, name)), client.NotFound, "no server")
	}
	equal(t, len(must(h.api.List(h.ctx))), 0)
	h.reconcile(0) // they might still be under way
	equal(t, count(h, h.Store.Deployments), 1)
	equal(t, count(h, h.Store.Secrets), 2)
	h.reconcile(time.Hour)
	equal(t, count(h, h.Store.Deployments)+count(h, h.Store.Secrets), 0)
	for _, name := range names {
		equal(t, h.live(from("acme/"+name)).Count, 1)
	}
}

func TestUpdateKilledBeforeItCountsNeverGoesLive(t *testing.T) {
	h := start(t)
	h.work(nil)
	_, lost := h.killedDeploy(h.live(from("acme/weather")), 3)
	next := h.live(from("acme/weather"))
	h.reconcile(0)
	equal(t, h.ending(lost), deployment.Superseded)
	equal(t, h.record("weather").Live.Deployment, next.Newest)
}

func TestDeployKilledAfterItCountsIsFinishedAtTheNextStart(t *testing.T) {
	h := start(t)
	older := must(h.api.Deploy(h.ctx, from("acme/weather")))
	h.halt()
	_, d := h.killedDeploy(h.record("weather"), 4)
	h.boot()
	equal(t, h.follow(older).State, deployment.Superseded)
	h.work(nil)
	equal(t, h.ending(d), deployment.Live)
}

func TestFlipOfAnOutrunDeploymentChangesNothing(t *testing.T) {
	h := start(t)
	server, older := h.killedDeploy(deployment.Server{Name: "weather"}, 4)
	h.halt()
	h.killedDeploy(server, 4)
	h.boot()
	await(h, h.Store.Deployments, older.Key(), func(d deployment.Deployment) bool { return d.State.Final() })
	older.Job, older.Release = deployment.Flip, &deployment.Release{}
	check(h.Store.Deployments.Put(h.ctx, older.Key(), older))
	check(h.Bus.Nudge(h.ctx, older))
	equal(t, h.ending(older), deployment.Superseded)
	equal(t, h.record("weather").Live, nil)
}

func TestFlipKilledAfterItsWriteIsStillLive(t *testing.T) {
	h := start(t)
	h.halt()
	server, d := h.killedDeploy(deployment.Server{Name: "weather"}, 3)
	d.Job, d.Claimed, d.Release = deployment.Flip, true, &deployment.Release{Number: 1}
	server.Live = &deployment.Pointer{Deployment: d.ID, Release: *d.Release}
	check(h.Store.Deployments.Put(h.ctx, d.Key(), d))
	h.killedDeploy(server, 4) // and a newer one has opened since
	_, before, _ := h.Store.Servers.Get(h.ctx, server.ID)
	h.boot()
	equal(t, h.ending(d), deployment.Live)
	_, after, _ := h.Store.Servers.Get(h.ctx, server.ID)
	equal(t, after, before)
}

func (h *harness) killedRemove(server deployment.Server) {
	server.Removed, server.Live, server.Newest, server.Settings.Env = &deployment.Removal{At: time.Now()}, nil, "", nil
	check(h.Store.Servers.Put(h.ctx, server.ID, server))
}

func TestKilledRemoveIsFinishedByReconcileOrByTheNextDeploy(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.furnished("weather")
	h.killedRemove(server)
	refused(t, failure(h.api.Status(h.ctx, "weather")), client.NotFound, "no server")
	h.reconcile(0)
	h.checkFreed(server)
	equal(t, count(h, h.Store.Names), 2)

	server = h.furnished("weather")
	h.killedRemove(server)
	if h.live(from("other/weather")).ID == server.ID {
		t.Fatal("the new server has the removed one's id, and so its data")
	}
	h.checkFreed(server)
}

func TestKilledRestoreGetsItsNameOrGivesWay(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.live(from("acme/weather"))
	key := store.ServerKey(server.Team, server.Name)
	check(h.Store.Names.Delete(h.ctx, key))
	h.reconcile(0)
	equal(t, h.record("weather").ID, server.ID)

	check(h.Store.Names.Delete(h.ctx, key))
	winner := h.live(from("other/weather"))
	h.reconcile(0)
	equal(t, h.record("weather").ID, winner.ID)
	equal(t, len(must(h.api.List(h.ctx))), 1)
	equal(t, get(h, h.Store.Servers, server.ID).Removed.Purge, false)
}
