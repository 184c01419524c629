//go:build unix

package toolchain

import (
	"strings"
	"testing"
)

func TestAFullFolderLosesOutdatedInstallersAndThenTakesNoMore(t *testing.T) {
	r, dir := serveRegistry(t), t.TempDir()
	outdated, runtime := dir+"/uv-0.9.0-linux-amd64/uv", dir+"/python/cpython-3.9/lib"
	write(t, outdated, strings.Repeat("x", 100))
	write(t, runtime, strings.Repeat("x", 99))
	tc := pinning(dir, r.tarball, r.wheel)
	tc.size = 100
	mustRun(t, tc, "bun")
	if _, err := tc.Tool(t.Context(), "uv"); err == nil || !strings.Contains(err.Error(), "--tools-size") {
		t.Errorf("got %v", err)
	}
	mustRun(t, tc, "bun")
	if exists(outdated) || !exists(runtime) {
		t.Errorf("the outdated installer is there: %v; the runtime: %v", exists(outdated), exists(runtime))
	}
}
