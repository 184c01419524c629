//go:build linux

package clustertest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// roomy is more than NATS sets aside for its streams. A tmpfs takes memory only for what is in it.
const roomy = "size=8g,nr_inodes=1m"

// Worker is the id of the process that does the work. A service that sandboxes has re-executed itself.
func (p *Process) Worker() int {
	pid := p.PID()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/comm"); string(name) == "slipway-worker\n" {
				pid, _ = strconv.Atoi(child)
			}
		}
	}
	return pid
}

// Pause stops the process where it is, until resume.
func (p *Process) Pause() (resume func() error, err error) {
	worker := p.Worker()
	if worker == 0 {
		return nil, fmt.Errorf("%s is not running", p.Name)
	}
	return func() error { return syscall.Kill(worker, syscall.SIGCONT) }, syscall.Kill(worker, syscall.SIGSTOP)
}

// MountDisk puts the data folder on a disk of its own, before the first start. Only root can.
func (p *Process) MountDisk() (unmount func() error, err error) {
	if err := os.MkdirAll(p.Data, 0o700); err != nil {
		return nil, err
	}
	return func() error { return syscall.Unmount(p.Data, syscall.MNT_DETACH) }, syscall.Mount("tmpfs", p.Data, "tmpfs", 0, "mode=0700,"+roomy)
}

// FillDisk shrinks the disk of MountDisk to what is on it, until free.
func (p *Process) FillDisk() (free func() error, err error) {
	resize := func(options string) error { return syscall.Mount("", p.Data, "tmpfs", syscall.MS_REMOUNT, options) }
	for range 100 { // it is refused if more was written in between
		var disk syscall.Statfs_t
		if err = syscall.Statfs(p.Data, &disk); err == nil {
			err = resize(fmt.Sprintf("nr_blocks=%d,nr_inodes=%d", max(1, disk.Blocks-disk.Bfree), disk.Files-disk.Ffree))
		}
		if !errors.Is(err, syscall.EINVAL) {
			break
		}
	}
	return func() error { return resize(roomy) }, err
}
