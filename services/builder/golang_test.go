package builder_test

import (
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

func TestAHeadStartMayRunOutOfTime(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{CPU: time.Second})
	d := r.fetched(building(t, "touch built"), plan.Options{})
	d.Plan.Install = append(d.Plan.Install, deployment.Step{Name: "spinning", Script: "touch begun; while :; do :; done", HeadStart: true})
	d = storetest.Do(t, r.Platform, d)
	wantText(t, r.log(d), "spinning used up its 1s of processor time; the build does the rest")
	wantFiles(t, r.layers(d)[0], "begun", "built")
}
