package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const withoutCgroups = "no writable cgroup, so limits are per process and nothing is frozen; " +
	"start slipway under systemd-run --scope -p Delegate=yes (add --user when not root)"

// CheckCgroups reports whether a host started as this process was would have cgroups, and if not names the fix.
// It changes nothing. Call it while the process has no children.
func CheckCgroups() error {
	if err := usable(ownHierarchies()); err != nil {
		return fmt.Errorf("%w: %s", err, withoutCgroups)
	}
	return nil
}

func usable(own map[string]string) error {
	base, err := chooseHierarchies(own)
	if err != nil {
		return err
	}
	for _, dir := range base.dirs() {
		if unix.Access(dir, unix.W_OK) != nil {
			return errors.New("this user cannot write to " + dir)
		}
	}
	if !base.memory.v2 {
		return nil
	}
	dir := base.memory.dir
	given := strings.Fields(readFile(dir + "/cgroup.controllers"))
	if !slices.Contains(given, "memory") || !slices.Contains(given, "pids") {
		return errors.New(dir + " lacks the memory or the pids controller")
	}
	// Only the root group, which has no type, may both hold processes and limit its children.
	held := readFile(dir + "/cgroup.procs")
	if held != "" && held != strconv.Itoa(os.Getpid()) && readFile(dir+"/cgroup.type") != "" {
		return errors.New("other processes share " + dir)
	}
	return nil
}
