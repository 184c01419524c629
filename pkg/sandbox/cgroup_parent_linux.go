package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const cgroupPrefix = "slipway-"

// cgroups is a host's parent group, under which each sandbox gets its own.
// It is locked while the host lives, which is how the next start tells a stale one.
type cgroups struct {
	parent *cgroup
	locks  []*os.File
	count  atomic.Int64
}

// openCgroups makes a parent group beneath own, after clearing those of hosts that were killed.
func openCgroups(own map[string]string, label string) (*cgroups, error) {
	base, err := chooseHierarchies(own)
	if err != nil {
		return nil, err
	}
	// The freezer first: what it holds keeps the other groups busy.
	for _, name := range []string{"freezer", unified, "memory", "pids", "cpuacct"} {
		sweep(own[name])
	}
	c := &cgroups{parent: base.child(fmt.Sprintf("%s%.64s-%.8s", cgroupPrefix, strings.Trim(label, "/"), rand.Text()))}
	for _, dir := range c.parent.dirs() {
		if err := c.claim(dir); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	if !base.memory.v2 {
		return c, nil
	}
	for _, dir := range []string{base.memory.dir, c.parent.memory.dir} {
		if err := writeFile(dir+"/cgroup.subtree_control", "+memory +pids"); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

// chooseHierarchies prefers v2 for freezing, where both are mounted: what it has frozen still dies with slipway.
func chooseHierarchies(own map[string]string) (*cgroup, error) {
	v2 := controller{own[unified], true}
	g := &cgroup{memory: v2, pids: v2, freezer: v2, cpu: v2}
	if own["memory"] != "" {
		g.memory, g.pids = controller{dir: own["memory"]}, controller{dir: own["pids"]}
		if unix.Access(v2.dir, unix.W_OK) != nil {
			g.freezer, g.cpu = controller{dir: own["freezer"]}, controller{dir: own["cpuacct"]}
		}
	}
	if g.memory.dir == "" || g.pids.dir == "" || g.freezer.dir == "" || g.cpu.dir == "" {
		return nil, errors.New("the memory, pids, freezer and cpuacct controllers are not all mounted")
	}
	return g, nil
}

// claim makes and locks dir. Another host's sweep may take it between the two, hence the retry.
func (c *cgroups) claim(dir string) (err error) {
	for range 3 {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		var held *os.File
		if held, err = lock(dir, 0); err != nil {
			continue
		}
		c.locks = append(c.locks, held)
		if _, err = os.Stat(dir); err == nil {
			break
		}
	}
	return err
}

func lock(dir string, flags int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|flags); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// sweep clears the parent groups in base that nobody holds. What resists is left for the next sweep.
func sweep(base string) {
	for _, parent := range subgroups(base, cgroupPrefix) {
		if held, err := lock(parent, unix.LOCK_NB); err == nil {
			_ = removeParent(parent)
			_ = held.Close()
		}
	}
}

func removeParent(parent string) error {
	groups := subgroups(parent, "")
	for _, dir := range groups {
		_ = writeFile(dir+"/freezer.state", "THAWED") // on v1, their SIGKILL is waiting for this
	}
	for _, dir := range groups {
		if err := removeGroup(dir); err != nil {
			return err
		}
	}
	return removeGroup(parent)
}

func subgroups(dir, prefix string) (groups []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			groups = append(groups, filepath.Join(dir, entry.Name()))
		}
	}
	return groups
}

func (c *cgroups) create(limits Limits) (*cgroup, error) {
	g := c.parent.child(strconv.FormatInt(c.count.Add(1), 10))
	if err := g.make(limits); err != nil {
		return nil, errors.Join(err, g.remove())
	}
	return g, nil
}

func (c *cgroups) close() (err error) {
	for _, held := range c.locks {
		err = errors.Join(err, removeParent(held.Name()), held.Close())
	}
	return err
}
