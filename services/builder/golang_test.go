package builder_test

import (
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

func TestAGoServerIsCompiledAndAPushReusesWhatIsTheSame(t *testing.T) {
	t.Parallel()
	const main = "cmd/go-plain/main.go"
	r := start(t, builder.Config{})
	first := tree{}
	for _, file := range []string{"go.mod", "greeting.txt", main} {
		first[file] = read(t, example("go-plain"), file)
	}
	live := r.push(deployment.Deployment{}, "", first)
	layers := r.layers(live)
	wantFiles(t, layers[0], "greeting.txt", ".slipway/bin/server", "!"+main, "!.slipway/cache")
	r.wantGreeting(live, layers)

	// There is no go.sum, as when a commit forgets it.
	second := first.with("cmd/go-plain/more.go", "package main\n\nimport _ \"golang.org/x/mod/semver\"",
		"go.mod", "\ufeffmodule example.com/go-plain\r\n\r\ngo 1.21\r\n\r\nrequire golang.org/x/mod v0.20.0\r\n")
	d := r.push(live, "", second)
	wantText(t, r.log(d), "reusing the packages that release 1 compiled")
	wantText(t, read(t, r.layers(d)[0], ".slipway/bin/server"), "golang.org/x/mod\tv0.20.0")
}

func TestAHeadStartMayRunOutOfTime(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{CPU: time.Second})
	d := r.fetched(building(t, "touch built"), plan.Options{})
	d.Plan.Install = append(d.Plan.Install, deployment.Step{Name: "spinning", Script: "touch begun; while :; do :; done", HeadStart: true})
	d = storetest.Do(t, r.Platform, d)
	wantText(t, r.log(d), "spinning used up its 1s of processor time; the build does the rest")
	wantFiles(t, r.layers(d)[0], "begun", "built")
}
