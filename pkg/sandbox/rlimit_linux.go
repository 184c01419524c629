package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// execve takes arguments and variables up to a quarter of the stack limit, which is usually 8 MB.
const roomyEnvironment = 1 << 20

// rlimits are the limits that cgroups do not keep, or stand in for those that they would.
func rlimits(spec Spec, hasCgroup bool) map[int]unix.Rlimit {
	limits := map[int]unix.Rlimit{unix.RLIMIT_CORE: {}}
	set := func(resource int, soft, grace int64) {
		if soft > 0 {
			limits[resource] = unix.Rlimit{Cur: uint64(soft), Max: uint64(soft + grace)}
		}
	}
	set(unix.RLIMIT_NOFILE, int64(spec.Limits.Files), 0)
	if size := spec.envSize(); size > roomyEnvironment {
		set(unix.RLIMIT_STACK, 4*int64(size+roomyEnvironment), 0)
	}
	if !hasCgroup {
		set(unix.RLIMIT_DATA, spec.Limits.Memory, 0)
		set(unix.RLIMIT_NPROC, int64(spec.Limits.Processes), 0)
		set(unix.RLIMIT_CPU, int64(math.Ceil(spec.Limits.CPU.Seconds())), 1) // SIGXCPU, and SIGKILL a second later
	}
	return limits
}

// setRlimits limits a sandbox's process 1 before it forks the program.
// Set any earlier, on bubblewrap, RLIMIT_NPROC would count every sandbox's processes.
func setRlimits(pid int, limits map[int]unix.Rlimit) error {
	if os.Getuid() == 0 {
		// Root in a container lacks CAP_SYS_RESOURCE, but the owner of a user namespace has it there.
		if err := setThreadUser(unprivilegedID); err != nil {
			return err
		}
		defer setThreadUser(0) //nolint:errcheck // the real uid is still 0
	}
	for resource, limit := range limits {
		var current unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &current)
		if err == nil {
			err = unix.Prlimit(pid, resource, &unix.Rlimit{Cur: min(limit.Cur, current.Max), Max: min(limit.Max, current.Max)}, nil)
		}
		if err != nil && !errors.Is(err, unix.ESRCH) { // if bubblewrap has failed, its exit says so
			return fmt.Errorf("set the sandbox's resource limit %d: %w", resource, err)
		}
	}
	return nil
}

// setThreadUser sets the effective uid of this thread alone; unix.Setresuid would set every thread's.
func setThreadUser(uid uintptr) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uid, unchanged); errno != 0 {
		return fmt.Errorf("become uid %d: %w", uid, errno)
	}
	return nil
}
