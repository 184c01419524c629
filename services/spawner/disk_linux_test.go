package spawner_test

import (
	"path/filepath"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
)

func TestStartsOnAFullDiskAreNoCrashes(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	disk := &clustertest.Process{Data: filepath.Join(r.Dir, "data")}
	unmount, err := disk.MountDisk()
	r.must(err)
	defer func() { r.must(unmount()) }()
	free, err := disk.FillDisk()
	r.must(err)
	c := r.connect("legacy")
	for range 5 {
		r.contains(c.call("who", ""), "slipway could not start fixture", "no space left")
	}
	r.must(free())
	r.contains(c.call("who", ""), "v1 ")
}
