package storetest

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// dataDir is in memory if there is ample room, where syncing each write costs nothing.
func dataDir(t testing.TB) string {
	const memory, ample = "/dev/shm", 8 << 30
	var fs unix.Statfs_t
	if unix.Statfs(memory, &fs) != nil || fs.Bavail*uint64(fs.Bsize) < ample {
		return t.TempDir()
	}
	dir, err := os.MkdirTemp(memory, "slipway-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}
