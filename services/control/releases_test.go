package control_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

func (h *harness) checkWhole(release deployment.Release) {
	for _, blob := range release.Blobs() {
		check(h.Store.Blobs.Get(h.ctx, blob.Name, func(io.Reader) error { return nil }))
	}
}

func (h *harness) blobs() int { return len(must(h.Store.Blobs.List(h.ctx, ""))) }

func (h *harness) rollback(release int) client.Deployment {
	return h.follow(must(h.api.Rollback(h.ctx, "weather", client.RollbackRequest{Release: release})))
}

func TestRollbackPausesPushesAndLeavesOutSettingsThatFailed(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Gate: fussy})
	server := h.live(from("acme/weather"))
	refused(t, failure(h.api.Rollback(h.ctx, "weather", client.RollbackRequest{})), client.NotFound, "no release before 1")
	h.follow(h.head(server, "two"))
	h.configure(setting("A"))
	h.follow(h.head(server, "broken"))
	h.configure(setting("BAD"))
	back := h.rollback(0)
	equal(t, fmt.Sprintf("%s %d %v", back.State, back.Release, back.Drift), "live 1 [A]")
	paused := h.head(server, "three")
	equal(t, fmt.Sprint(paused.Deployment.Number, paused.AutoDeploy.Paused, paused.Pending), "6 true [BAD]")

	equal(t, h.configure(client.SettingsRequest{Unset: []string{"BAD"}}), "live 1 []")
	equal(t, h.status().AutoDeploy.Paused, true)
	h.follow(must(h.api.Redeploy(h.ctx, "weather")))
	equal(t, h.follow(h.head(server, "four")).Commit.SHA, "four")
}

func TestOnlyWhatKeptReleasesReferToIsKept(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Gate: func(_ context.Context, j *job.Job) error {
		if j.Base != nil { // all share the first one's layer, as they would their dependencies
			j.Release.Installed = j.Base.Release.Installed
		} else {
			j.Release.Installed.Pruned = j.Release.Layers[0].Blob
		}
		return nil
	}})
	request := from("acme/weather")
	request.Env = map[string]string{"KEY": "x"}
	first := h.live(request)
	for range 51 {
		h.live(request)
	}
	h.reconcile(5 * time.Minute) // a spawner or a gateway may still be reading
	equal(t, fmt.Sprint(h.blobs(), count(h, h.Store.Secrets), count(h, h.Store.Deployments)), "104 52 52")
	h.reconcile(time.Hour)
	// Ten layers, the shared one, and the live catalog.
	equal(t, fmt.Sprint(h.blobs(), count(h, h.Store.Secrets), count(h, h.Store.Deployments)), "12 1 50")
	check(h.Bus.ReadLog(h.ctx, bus.BuildLog(first.ID, first.Newest), time.Time{}, func(lines []bus.Line) error {
		return fmt.Errorf("the log outlived its deployment: %v", lines)
	}))
	releases := must(h.api.Releases(h.ctx, "weather"))
	equal(t, fmt.Sprint(len(releases), releases[0].Live, releases[9].Number), "10 true 43")
	refused(t, failure(h.api.Rollback(h.ctx, "weather", client.RollbackRequest{Release: 42})), client.NotFound, "no release 42")
	equal(t, h.rollback(43).State, deployment.Live)
	h.checkWhole(h.record("weather").Live.Release)
}

func TestCollectingSparesARunningBuild(t *testing.T) {
	h := start(t)
	stored, released := make(chan struct{}), make(chan struct{})
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(ctx context.Context, j *job.Job) error {
		if j.Base == nil {
			return nil
		}
		unsaved := must(j.Put(ctx, writing("not in any record yet")))
		close(stored)
		<-released
		h.checkWhole(deployment.Release{Snapshot: unsaved, Layers: j.Base.Release.Layers})
		return nil
	}})
	opened := h.head(h.live(from("acme/weather")), "slow")
	<-stored
	h.reconcile(day)
	close(released)
	equal(t, h.follow(opened).State, deployment.Live)
}
