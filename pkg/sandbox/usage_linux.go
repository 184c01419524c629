package sandbox

import (
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

func (j *jail) deleted(folder string) (size int64) {
	var disk unix.Stat_t
	if unix.Stat(folder, &disk) != nil {
		return 0
	}
	var pattern string // the sandbox's own /proc lists just its processes
	j.whileAlive(func() { pattern = fmt.Sprintf("/proc/%d/root/proc/[0-9]*/fd/*", j.init.Pid) })
	open, _ := filepath.Glob(pattern)
	counted := map[uint64]bool{}
	for _, descriptor := range open {
		var file unix.Stat_t
		if unix.Stat(descriptor, &file) == nil && file.Nlink == 0 && file.Dev == disk.Dev && !counted[file.Ino] {
			counted[file.Ino] = true
			size += file.Size
		}
	}
	return size
}

func (j *jail) memory() int64 {
	if j.cgroup == nil {
		return 0
	}
	return j.cgroup.unreclaimable()
}

// cpuResolution is how often the processor time of a tree that is near its limit is read.
const cpuResolution = 50 * time.Millisecond

// watchCPU sleeps for as long as the tree, on every core, would need to use up what it has left.
func (j *jail) watchCPU() {
	j.whileAlive(func() {
		left := j.limits.CPU - j.cgroup.cpuTime()
		if left > 0 {
			time.AfterFunc(max(left/time.Duration(runtime.NumCPU()), cpuResolution), j.watchCPU)
			return
		}
		j.outOfCPU = true
		j.killInit()
	})
}
