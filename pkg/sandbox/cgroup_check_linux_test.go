package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestWhichCgroupsAreUsable(t *testing.T) {
	alone := strconv.Itoa(os.Getpid())
	for _, c := range []struct{ controllers, procs, kind, want string }{
		{"cpu memory pids", alone, "domain", "<nil>"},
		{"cpu memory pids", alone + "\n1", "", "<nil>"},
		{"cpu memory pids", alone + "\n1", "domain", "other processes share"},
		{"cpu pids", alone, "domain", "lacks the memory"},
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"controllers": c.controllers, "procs": c.procs, "type": c.kind} {
			if err := os.WriteFile(filepath.Join(dir, "cgroup."+name), []byte(text+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprint(usable(map[string]string{unified: dir})); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	if usable(nil) == nil || usable(map[string]string{unified: filepath.Join(t.TempDir(), "gone")}) == nil {
		t.Error("no hierarchy, or one that cannot be written to, is usable")
	}
}
