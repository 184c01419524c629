package spawner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestAMemberRemovedWhileTheSpawnerWasDownLosesTheirData(t *testing.T) {
	r := start(t)
	r.stop()
	for _, member := range []string{"gone", "stays"} {
		node, err := os.ReadFile(filepath.Join(r.Dir, "node"))
		r.must(err)
		i := deployment.Instance{Server: r.server, Member: member, Node: string(node[:len(node)-1]), Epoch: 1, State: deployment.Dormant}
		r.must(r.Store.Instances.Put(t.Context(), i.Key(), i))
		r.must(os.MkdirAll(filepath.Join(r.Dir, "data", r.server, member, "notes"), 0o700))
	}
	r.must(r.Store.Members.Put(t.Context(), "gone", store.Member{Removed: time.Now()}))
	r.run()
	r.eventually("one instance is left", func() bool {
		instances, err := r.Store.Instances.List(t.Context(), ">")
		return err == nil && len(instances) == 1
	})
	left, err := filepath.Glob(filepath.Join(r.Dir, "data", r.server, "*"))
	r.must(err)
	equal(r, "folders left", len(left), 1)
	equal(r, "the folder left", filepath.Base(left[0]), "stays")
}
