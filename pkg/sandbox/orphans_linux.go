package sandbox

import (
	"os"
	"os/signal"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// sweepDelay lets os/exec collect its own children first, so that most sweeps are one system call.
const sweepDelay = 500 * time.Millisecond

// reapOrphans does process 1's duty. A plain wait for any child would take exit
// statuses from os/exec, so it leaves alone those for which a pidfd is open.
func reapOrphans() {
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, unix.SIGCHLD)
	for range exited {
		time.Sleep(sweepDelay)
		if !isZombieChild(unix.P_ALL, 0) {
			continue
		}
		// Zombies first: a child's pidfd is open before it can have exited.
		zombies := slices.DeleteFunc(numbered("/proc"), func(pid int) bool { return !isZombieChild(unix.P_PID, pid) })
		awaited := awaitedPids()
		for _, pid := range zombies {
			if !slices.Contains(awaited, pid) {
				_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
			}
		}
	}
}

func isZombieChild(kind, pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(kind, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

func awaitedPids() (pids []int) {
	for _, fd := range numbered("/proc/self/fdinfo") {
		if pid := readField("/proc/self/fdinfo/"+strconv.Itoa(fd), "Pid:"); pid > 0 {
			pids = append(pids, int(pid))
		}
	}
	return pids
}

func numbered(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
