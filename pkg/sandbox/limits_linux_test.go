package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
)

// onlyV1 makes h use v1's freezer and cpuacct where it would prefer v2's. It is false where they are not mounted.
func onlyV1(h *Host) bool {
	own := ownHierarchies()
	delete(own, unified)
	v1, err := openCgroups(own, "v1")
	if err != nil {
		return false
	}
	_ = h.isolation.cgroups.close()
	h.isolation.cgroups = v1
	return true
}

func eachCgroupLayout(t *testing.T, test func(*testing.T, *Host)) {
	for _, layout := range []string{"preferred", "v1"} {
		t.Run(layout, func(t *testing.T) {
			h := openHost(t, Config{})
			if !h.HasCgroups() || layout == "v1" && !onlyV1(h) {
				t.Skip("SKIPPED: no such cgroups are writable here")
			}
			test(t, h)
		})
	}
}

func TestLimitsHoldWithOrWithoutCgroups(t *testing.T) {
	h := openHost(t, Config{})
	expect(t, h, "ulimit -n; ulimit -Hn", Spec{Limits: Limits{Files: 50}}, "50\n50")
	expect(t, h, "for f in /tmp/x /dev/shm/x; do head -c 2M /dev/zero >$f 2>&-; wc -c <$f; done", Spec{Limits: Limits{Tmp: 1 << 20}}, "1048576\n1048576")

	forks := "for i in $(seq 20); do sleep 60 & done; echo all"
	expect(t, h, forks, Spec{Limits: Limits{Processes: 30}}, "all")
	if output, _ := run(t, h, forks, Spec{Limits: Limits{Processes: 10}}); !strings.Contains(output, "fork") {
		t.Errorf("20 processes under a limit of 10: %q", output)
	}
	_, exit := run(t, h, "head -c 100M /dev/zero | tail >/dev/null", Spec{Limits: Limits{Memory: 32 << 20}})
	if exit.Code == 0 || exit.OutOfMemory != h.HasCgroups() {
		t.Errorf("100 MB under a limit of 32 MB: %+v", exit)
	}
	if _, exit := run(t, h, "while :; do :; done", Spec{Limits: Limits{CPU: 100 * time.Millisecond}}); !exit.OutOfCPU || exit.OutOfMemory {
		t.Errorf("a busy loop: %+v", exit)
	}
}

func TestCPULimitCountsTheWholeTree(t *testing.T) {
	eachCgroupLayout(t, func(t *testing.T, h *Host) {
		if _, exit := run(t, h, "for i in $(seq 20000); do /bin/true; done", Spec{Limits: Limits{CPU: 100 * time.Millisecond}}); !exit.OutOfCPU {
			t.Errorf("many short processes: %+v", exit)
		}
	})
}

func TestFrozenTreeIsSilentUntilThawedAndCanStillBeEnded(t *testing.T) {
	eachCgroupLayout(t, func(t *testing.T, h *Host) {
		for code, end := range map[int]func(*Process){7: (*Process).Terminate, 137: (*Process).Kill} {
			stdin, w, err := os.Pipe()
			must(t, err)
			p, r := start(t, h, "trap 'exit 7' TERM; echo up; while read x; do echo $x; done", Spec{Stdin: stdin})
			await(t, r, "up")
			must(t, p.Freeze())
			fmt.Fprintln(w, "ping")
			must(t, r.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
			if _, err := r.Read(make([]byte, 1)); !os.IsTimeout(err) {
				t.Fatalf("a frozen tree answered: %v", err)
			}
			must(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
			must(t, p.Thaw())
			await(t, r, "ping")
			must(t, p.Freeze())
			end(p)
			if exit := p.Exit(); exit != (Exit{Code: code}) {
				t.Errorf("got %+v, want code %d", exit, code)
			}
			must(t, errors.Join(stdin.Close(), w.Close()))
		}
		for _, dir := range h.isolation.cgroups.parent.dirs() {
			if left := subgroups(dir, ""); len(left) > 0 {
				t.Errorf("cgroups left: %v", left)
			}
		}
	})
}

func TestOwnCgroupsAreFoundInEachLayout(t *testing.T) {
	v2 := &mountinfo.Info{FSType: "cgroup2", Root: "/", Mountpoint: "/cg"}
	v1 := &mountinfo.Info{FSType: "cgroup", Root: "/box", Mountpoint: "/cg/cpu", VFSOptions: "rw,cpu,cpuacct"}
	for membership, want := range map[string]map[string]string{
		"0::/a:b.scope\n":                      {unified: "/cg/a:b.scope"},
		"0::/a.scope/" + leaf + "\n":           {unified: "/cg/a.scope"},
		"2:cpu,cpuacct:/box/x\n1:pids:/box\n":  {"cpu": "/cg/cpu/x", "cpuacct": "/cg/cpu/x"},
		"2:cpu,cpuacct:/elsewhere\nnonsense\n": {},
	} {
		if got := hierarchies(membership, []*mountinfo.Info{v2, v1}); !maps.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", membership, got, want)
		}
	}
}

func BenchmarkThaw(b *testing.B) {
	h := openHost(b, Config{})
	if !h.HasCgroups() {
		b.Skip("SKIPPED: no cgroup is writable here")
	}
	p, r := start(b, h, "echo up; sleep 600", Spec{})
	await(b, r, "up")
	for b.Loop() {
		b.StopTimer()
		must(b, p.Freeze())
		b.StartTimer()
		must(b, p.Thaw())
	}
}
