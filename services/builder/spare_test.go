package builder_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/services/builder"
)

const inMemory = "still in memory"

// awaitWorkspaces returns once the builder has so many, all with their dependencies set aside.
func (r rig) awaitWorkspaces(want int) {
	r.Helper()
	count := func(pattern string) int {
		found, _ := filepath.Glob(filepath.Join(r.Dir, pattern))
		return len(found)
	}
	for deadline, settled := time.Now().Add(time.Minute), 0; settled < 5; time.Sleep(20 * time.Millisecond) {
		if settled++; count("*") != want || count("*/aside/0") != want || count("*/home") != want || count("*/app/*")+count("*/home/*") > 0 {
			settled = 0
		}
		if time.Now().After(deadline) {
			r.Fatalf("%d workspaces, want %d", count("*"), want)
		}
	}
}

func TestAnUpdateLeavesItsServerTheDependenciesAndNothingElse(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	const litter = "touch index.js left ~/left; mkdir node_modules/.cache"
	const finds = "test -f node_modules/isarray/index.js && ! ls left && ! ls ~/left && ! ls node_modules/.cache && ! ls ../aside && "
	files := tree{"package.json": manifest("2.1.2", "sh build.sh", "")}
	push := func(live deployment.Deployment, script string, wantSpare bool) deployment.Deployment {
		t.Helper()
		d := r.push(live, "", files.with("build.sh", script+" # "+deployment.NewID()))
		if log := r.log(d); strings.Contains(log, inMemory) != wantSpare {
			t.Errorf("want the spare: %v, got:\n%s", wantSpare, log)
		}
		return d
	}
	first := r.push(deployment.Deployment{}, "", files.with("build.sh", litter), func(d *deployment.Deployment) { d.Base = nil })
	r.awaitWorkspaces(0)
	live := push(first, litter, false)
	for range 2 {
		r.awaitWorkspaces(1)
		live = push(live, finds+"{ "+litter+"; }", true)
		r.wantReuse(first, live)
	}
	r.awaitWorkspaces(1)
	other := push(deployment.Deployment{}, litter, false)
	r.awaitWorkspaces(1)
	changed := push(other, "chmod 700 node_modules/ms; touch index.js", true)
	r.awaitWorkspaces(0)
	r.wantInstall(changed, push(changed, litter, false), "the build changed the dependencies")
	r.wantReuse(first, push(live, finds+"touch index.js", false))
}
