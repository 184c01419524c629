//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
)

const cgroupRoot = "/sys/fs/cgroup"

// checkEnd looks at a cluster that has healed, then at one with no servers, then at what it leaves.
func (r *trial) checkEnd() {
	t := r.t
	check(t, r.running(everything))
	none := func(what string, find func() []string) {
		var found []string
		if !within(2*time.Minute, func() bool { found = find(); return len(found) == 0 }) {
			t.Errorf("%s:\n%s", what, strings.Join(found, "\n"))
		}
	}
	none("after healing", r.ledger.stuck)
	for _, s := range r.sites {
		r.ledger.checkPush(s.name)
		var err error
		if !within(patience, func() bool {
			answered := -1
			err = s.callWhile(func(version int) bool { answered = version; return false })
			return answered == r.ledger.live(s.name)
		}) {
			t.Errorf("%s does not answer with its live commit: %v", s.name, err)
		}
	}
	lacks(t, r.Log(), "ermissions Violation", "panicked")

	for _, s := range r.sites {
		platform{r.URL, r.Token}.run(t, "rm", s.name, "--purge")
	}
	none("with no server left, the services still hold", func() []string { return leaks(cgroupRoot, r.marker, true) })
	check(t, r.Stop())
	none("the cluster has left", func() []string { return leaks(cgroupRoot, r.marker, false) })
}

// leaks lists the processes, the mounts within data folders and the cgroups that have a marker. Running services may
// have their own processes, and a group each with nothing beneath it.
func leaks(cgroups, marker string, running bool) (found []string) {
	process, group := marker, regexp.MustCompile(marker)
	if running {
		process, group = marker+".js", regexp.MustCompile(marker+".*/")
	}
	found = append(processesWith("cmdline", process), processesWith("cgroup", marker)...)
	mount := regexp.MustCompile(`(?m)^(?:\S+ ){4}(\S*` + marker + `/\S*)`)
	for _, table := range processesWith("mountinfo", marker+"/") {
		mounts, _ := os.ReadFile(table)
		for _, match := range mount.FindAllSubmatch(mounts, -1) {
			found = append(found, "the mount "+string(match[1]))
		}
	}
	_ = filepath.WalkDir(cgroups, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && group.MatchString(path) {
			found = append(found, "the cgroup "+path)
		}
		return nil // groups come and go
	})
	return found
}

func TestEachKindOfLeakIsFound(t *testing.T) {
	t.Parallel()
	marker, cgroups := unique(), t.TempDir()
	found := func() string { return strings.Join(leaks(cgroups, marker, true), "\n") }
	check(t, os.Mkdir(filepath.Join(cgroups, marker), 0o700))
	equal(t, found(), "")
	equal(t, len(leaks(cgroups, marker, false)), 1)
	check(t, os.Mkdir(filepath.Join(cgroups, marker, "1"), 0o700))
	contains(t, found(), "the cgroup")

	sleeper := exec.CommandContext(t.Context(), "sh", "-c", "read line", marker+".js")
	stdin, err := sleeper.StdinPipe()
	check(t, err)
	check(t, sleeper.Start())
	defer func() { _, _ = stdin.Close(), sleeper.Wait() }()
	eventually(t, "the process is found", func() bool { return strings.Contains(found(), "/cmdline") })

	unmount, err := (&clustertest.Process{Data: filepath.Join(t.TempDir(), marker, "workspace")}).MountDisk()
	if err != nil {
		t.Skipf("SKIPPED: a leaked mount, since this user cannot make one: %v", err)
	}
	contains(t, found(), "the mount")
	check(t, unmount())
}
