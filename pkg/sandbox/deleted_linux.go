package sandbox

import (
	"fmt"
	"path/filepath"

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
