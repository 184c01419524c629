package control_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

// furnished returns a live server with a secret, a token, blobs and a log.
func (h *harness) furnished(name string) deployment.Server {
	request := from("acme/" + name)
	request.Env = map[string]string{"KEY": "x"}
	server := h.live(request)
	h.token(client.ConnectRequest{Server: name})
	equal(h.t, h.holdings(server), [5]int{1, 1, 2, 1, len("passed the gate\n")})
	return server
}

// holdings counts a server's deployments, secrets, blobs, tokens and bytes of log.
func (h *harness) holdings(server deployment.Server) [5]int {
	tokens := 0
	for _, token := range must(h.Store.Tokens.List(h.ctx, ">")) {
		if strings.Join(token.Value.Servers, "") == server.ID {
			tokens++
		}
	}
	return [5]int{
		len(must(h.Store.Deployments.List(h.ctx, server.ID+".*"))), len(must(h.Store.Secrets.List(h.ctx, server.ID+".*"))),
		len(must(h.Store.Blobs.List(h.ctx, server.ID))), tokens, len(storetest.Log(h.t, h.Platform, bus.ServerLogs(server.ID))),
	}
}

func (h *harness) checkFreed(server deployment.Server) {
	h.t.Helper()
	equal(h.t, h.holdings(server), [5]int{})
}

func restore(source string) client.DeployRequest {
	request := from(source)
	request.RestoreData = true
	return request
}

func TestRemoveFreesOneServerAtOnce(t *testing.T) {
	h := start(t)
	h.work(nil)
	removed, other := h.furnished("weather"), h.furnished("files")
	before := h.holdings(other)
	check(h.api.Remove(h.ctx, "weather", false))
	h.checkFreed(removed)
	equal(t, len(must(h.api.List(h.ctx))), 1)
	refused(t, h.api.Remove(h.ctx, "weather", false), client.NotFound, "no server")
	h.reconcile(30 * day)
	equal(t, h.holdings(other), before)
}

func TestDataIsPurgedAfterSevenDaysAndTheTombstoneAfterItsInstances(t *testing.T) {
	h := start(t)
	must(h.api.Deploy(h.ctx, from("acme/weather")))
	id := h.record("weather").ID
	instance := deployment.Instance{Server: id, Member: "m", Node: "away", State: deployment.Stopped}
	check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
	check(h.api.Remove(h.ctx, "weather", false))
	h.reconcile(6 * day)
	equal(t, get(h, h.Store.Servers, id).Removed.Purge, false)
	h.reconcile(8 * day)
	h.reconcile(8 * day)
	equal(t, get(h, h.Store.Servers, id).Removed.Purge, true)
	refused(t, failure(h.api.Deploy(h.ctx, restore("acme/weather"))), client.NotFound, "no data is kept")
	check(h.Store.Instances.Delete(h.ctx, instance.Key()))
	h.reconcile(8 * day)
	equal(t, count(h, h.Store.Servers), 0)
}

func TestRestoreRevivesTheLastServerThatWasNotPurged(t *testing.T) {
	h := start(t)
	h.work(nil)
	var ids []string
	for _, purge := range []bool{false, false, true} {
		ids = append(ids, h.furnished("weather").ID)
		must(h.api.Stop(h.ctx, "weather"))
		check(h.api.Remove(h.ctx, "weather", purge))
	}
	refused(t, failure(h.api.Deploy(h.ctx, restore("stranger/weather"))), client.SourceDiffers, "--replace")
	server := h.live(restore("acme/weather"))
	equal(t, server.ID, ids[1])
	equal(t, server.Unavailable(), nil)
	equal(t, len(server.Settings.Env), 0)
	refused(t, failure(h.api.Deploy(h.ctx, restore("acme/weather"))), client.Exists, "leave out --restore-data")
	h.reconcile(30 * day)
	equal(t, must(h.api.Status(h.ctx, "weather")).State, "live")
	equal(t, len(must(h.Store.Blobs.List(h.ctx, server.ID))), 2)
}

func TestPurgeAfterRemove(t *testing.T) {
	h := start(t)
	must(h.api.Deploy(h.ctx, from("acme/weather")))
	id := h.record("weather").ID
	check(h.api.Remove(h.ctx, "weather", false))
	check(h.api.Remove(h.ctx, "weather", true))
	equal(t, get(h, h.Store.Servers, id).Removed.Purge, true)
	refused(t, h.api.Remove(h.ctx, "weather", true), client.NotFound, "no server")
}

func TestRacingRemovesDeploysAndRestoresLeaveOneWholeServer(t *testing.T) {
	h := start(t)
	h.work(nil)
	request := from("acme/weather")
	request.Env = map[string]string{"KEY": "x"}
	var racing sync.WaitGroup
	for _, act := range []func() error{
		func() error { return failure(h.api.Deploy(h.ctx, request)) },
		func() error { return failure(h.api.Deploy(h.ctx, restore("acme/weather"))) },
		func() error { return h.api.Remove(h.ctx, "weather", false) },
		func() error { h.reconcile(0); return failure(h.api.List(h.ctx)) },
	} {
		racing.Go(func() {
			for range 8 {
				if err := act(); err != nil && client.CodeOf(err) != client.NotFound && client.CodeOf(err) != client.Exists {
					t.Error(err)
				}
			}
		})
	}
	racing.Wait()
	h.reconcile(0)
	server := h.live(request)
	h.reconcile(day)
	equal(t, len(must(h.api.List(h.ctx))), 1)
	equal(t, count(h, h.Store.Secrets), 1)
	equal(t, must(h.key.Open(h.ctx, server.ID, server.Live.Settings.Env["KEY"])), "x")
}
