package builder_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

func TestAFailedBuildKeepsItsOutputAndWorkspace(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{Workers: 1})
	d := r.build(building(t, "echo half > made; echo no such type >&2; exit 3"))
	r.wantFailure(d, deployment.Building, "the build script in package.json exited with code 3", "no such type", "slipway.toml")
	wantText(t, r.log(d), "\nno such type")
	wantFiles(t, r.unpack(d.Workspace), "made", "package.json")

	wantFiles(t, r.layers(r.build(building(t, "touch next")))[0], "next", "!made")
}

func TestAFailedInstallIsBlamedOnTheInstall(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{"requirements.txt": "not a requirement", "main.py": ""}))
	r.wantFailure(d, deployment.Installing, "uv pip install exited", "not a requirement")
	wantFiles(t, r.unpack(d.Workspace), "requirements.txt")
}

func TestAMissingEntryListsEveryPathTried(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{"package.json": `{"main": "out/main.js", "scripts": {"build": "touch other.js"}}`}))
	r.wantFailure(d, deployment.Building, "tried out/main.js, dist/index.js, index.js, build/index.js, server.js; set start")
}

func TestTheBuilderChecksScriptsItself(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.fetched(building(t, "tsc"), plan.Options{})
	d.Plan.Build[0].Script = "printenv"
	r.wantFailure(storetest.Do(t, r.Platform, d), deployment.Installing, "printenv")
}

func TestARuntimeThatTheHostLacksIsNamed(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	r.wantFailure(r.build(source(t, map[string]string{"package.json": `{"engines": {"node": "<1"}}`, "index.js": ""})), deployment.Installing, "<1")
}

func TestAPreferredRuntimeThatTheHostLacksGivesWay(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{"package.json": "{}", ".nvmrc": "v1", "index.js": ""}))
	wantFiles(t, r.layers(d)[0], "index.js")
	wantText(t, r.log(d), "without the preferred version: no Node fits 1 ")
}

func TestLimitsStopAStep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cfg    builder.Config
		script string
		want   []string
	}{
		"time":           {builder.Config{BuildTimeout: 200 * time.Millisecond}, "sleep 60", []string{"the build timed out after 200ms"}},
		"processor time": {builder.Config{CPU: time.Second}, "while :; do :; done", []string{"used up its 1s of processor time"}},
		"full workspace": {builder.Config{Workspace: 8 << 20}, "mkdir big; head -c 9000000 /dev/zero > big/x; sleep 60", []string{"over quota", "of 8.0 MiB", "largest: big"}},
		"memory":         {builder.Config{Workspace: 8 << 20, Memory: 100 << 20}, `node -e "for (a = []; a.length < 50;) a.push(Buffer.alloc(1e7, 1))"`, []string{"out of memory", "100 MiB"}},
		"release":        {builder.Config{Quota: 1 << 20}, "mkdir big; head -c 2097152 /dev/zero > big/x", []string{"over quota: the release is 2.0 MiB", "may be 1.0 MiB", "largest: big 2.0 MiB"}},
		"sparse file":    {builder.Config{}, "truncate -s 1T hole", []string{"over quota", "hole 1.0 TiB"}},
		"both layers":    {builder.Config{Quota: 1 << 20}, "mkdir node_modules; head -c 600000 /dev/zero | tee a > node_modules/b", []string{"over quota"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, c.cfg)
			if name == "memory" && !r.Host.HasCgroups() {
				t.Skip("SKIPPED: without cgroups nothing reports that memory ran out")
			}
			d := r.build(building(t, c.script))
			r.wantFailure(d, deployment.Building, c.want...)
			wantFiles(t, r.unpack(d.Workspace), "package.json", "!hole")
			if blobs, _ := r.Store.Blobs.List(t.Context(), d.Server); len(blobs) != 1 {
				t.Errorf("want only the workspace to be stored, got %q", blobs)
			}
		})
	}
}

func TestLinksThatABuildPlantsAreNeverFollowedOut(t *testing.T) {
	t.Parallel()
	outside := source(t, map[string]string{"index.js": "the host's", "x/package.json": "{}"})
	r := start(t, builder.Config{})

	d := r.build(building(t, strings.ReplaceAll("ln -s OUT node_modules; ln -s OUT/index.js leak; ln -s OUT dist", "OUT", outside)))
	layers := r.layers(d)
	if len(layers) != 1 || d.Release.Command[1] != "/app/index.js" {
		t.Errorf("a link was taken for dependencies or for the entry: %+v", d.Release)
	}
	for _, name := range []string{"node_modules", "leak", "dist"} {
		if _, err := os.Readlink(filepath.Join(layers[0], name)); err != nil {
			t.Errorf("%s is no longer a link: %v", name, err)
		}
	}

	r.wantFailure(r.build(building(t, "ln -sf "+outside+"/index.js index.js")), deployment.Building, "no entry point")
	r.wantFailure(r.build(building(t, "rm index.js; mkfifo index.js")), deployment.Building, "no entry point")
	wantFiles(t, outside, "index.js", "x/package.json")
}
