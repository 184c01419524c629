package job_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func TestOneTeamsBurstOfBuildsLeavesAWorkerForAnother(t *testing.T) {
	for name, limits := range map[string]map[store.Limit]int64{"by default": nil, "at its limit": {store.LimitBuilds: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ctx := newRig(t), t.Context()
			r.must(r.Store.Teams.Put(ctx, "a", store.Team{ID: "a", Name: "a", Limits: limits}))
			r.must(r.Store.Teams.Put(ctx, "b", store.Team{ID: "b", Name: "b"}))
			for _, id := range []string{"a1", "a2", "a3", "b1"} {
				d := deployment.Deployment{Server: id, ID: "d", Team: id[:1], Job: deployment.Build}
				r.must(errors.Join(r.Store.Deployments.Put(ctx, d.Key(), d), r.Bus.Nudge(ctx, d)))
			}
			started, finish, ended := make(chan string, 4), make(chan struct{}), make(chan error)
			go func() {
				ended <- r.Work(ctx, deployment.Build, 2, func(_ context.Context, j *job.Job) error {
					started <- j.Team
					<-finish
					return nil
				})
			}()
			t.Cleanup(func() { r.must(<-ended) })
			if first := <-started + <-started; first != "ab" && first != "ba" {
				t.Errorf("the first builds were of %s", first)
			}
			close(finish)
			r.awaitQueued(deployment.Gate, 4)
			if log := storetest.Log(t, r.Platform, bus.BuildLog("a3", "d")); strings.Contains(log, "limit on builds (1)") != (limits != nil) {
				t.Errorf("a build that waited logged %q", log)
			}
		})
	}
}
