package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// controller is a group's folder in the hierarchy that does one job.
type controller struct {
	dir string
	v2  bool
}

// cgroup is one group: a single folder on v2, and up to four on v1.
type cgroup struct{ freezer, memory, pids, cpu controller }

func (g *cgroup) child(name string) *cgroup {
	sub := func(c controller) controller { return controller{filepath.Join(c.dir, name), c.v2} }
	return &cgroup{sub(g.freezer), sub(g.memory), sub(g.pids), sub(g.cpu)}
}

func (g *cgroup) dirs() (dirs []string) {
	for _, c := range []controller{g.freezer, g.memory, g.pids, g.cpu} {
		if !slices.Contains(dirs, c.dir) {
			dirs = append(dirs, c.dir)
		}
	}
	return dirs
}

func (g *cgroup) make(limits Limits) error {
	for _, dir := range g.dirs() {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	if limits.Processes > 0 {
		const bubblewrap = 3 // its two processes, and the thread that forks it
		if err := writeFile(g.pids.dir+"/pids.max", strconv.Itoa(limits.Processes+bubblewrap)); err != nil {
			return err
		}
	}
	if limits.Memory <= 0 {
		return nil
	}
	bytes := strconv.FormatInt(limits.Memory, 10)
	settings := [][2]string{{"memory.limit_in_bytes", bytes}, {"memory.memsw.limit_in_bytes", bytes}, {"memory.swappiness", "0"}}
	if g.memory.v2 {
		settings = [][2]string{{"memory.max", bytes}, {"memory.swap.max", "0"}}
	}
	for i, setting := range settings {
		// A kernel without swap has only the first file.
		if err := writeFile(g.memory.dir+"/"+setting[0], setting[1]); err != nil && (i == 0 || !os.IsNotExist(err)) {
			return err
		}
	}
	return nil
}

// start forks cmd inside the group, from a locked thread. Moving a process makes
// the kernel wait some 10 ms, so on v1 the thread alone steps in, forks, and steps out.
func (g *cgroup) start(cmd *exec.Cmd) error {
	for _, dir := range g.dirs() {
		if g.freezer.v2 && dir == g.freezer.dir {
			group, err := os.Open(dir)
			if err != nil {
				return err
			}
			defer group.Close()
			cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(group.Fd())
			continue
		}
		if err := writeFile(dir+"/tasks", "0"); err != nil {
			return err
		}
		defer writeFile(filepath.Dir(filepath.Dir(dir))+"/tasks", "0") //nolint:errcheck // it is the group that the thread came from
	}
	return cmd.Start()
}

func (g *cgroup) freeze() error {
	file, value := "/freezer.state", "FROZEN"
	frozen := func() bool { return readFile(g.freezer.dir+file) == value }
	if g.freezer.v2 {
		file, value = "/cgroup.freeze", "1"
		frozen = func() bool { return readField(g.freezer.dir+"/cgroup.events", "frozen") == 1 }
	}
	if err := writeFile(g.freezer.dir+file, value); err != nil {
		return err
	}
	if !eventually(frozen) {
		return errors.Join(errors.New("a process is stuck in the kernel and cannot be frozen"), g.thaw())
	}
	return nil
}

func (g *cgroup) thaw() error {
	if g.freezer.v2 {
		return writeFile(g.freezer.dir+"/cgroup.freeze", "0")
	}
	return writeFile(g.freezer.dir+"/freezer.state", "THAWED")
}

func (g *cgroup) wasOutOfMemory() bool {
	if g.memory.v2 {
		return readField(g.memory.dir+"/memory.events", "oom_kill") > 0
	}
	return readField(g.memory.dir+"/memory.oom_control", "oom_kill") > 0
}

func (g *cgroup) unreclaimable() int64 {
	anonymous := "rss"
	if g.memory.v2 {
		anonymous = "anon"
	}
	stat := g.memory.dir + "/memory.stat"
	return readField(stat, anonymous) + readField(stat, "shmem")
}

func (g *cgroup) cpuTime() time.Duration {
	if g.cpu.v2 {
		return time.Duration(readField(g.cpu.dir+"/cpu.stat", "usage_usec")) * time.Microsecond
	}
	nanoseconds, _ := strconv.ParseInt(readFile(g.cpu.dir+"/cpuacct.usage"), 10, 64)
	return time.Duration(nanoseconds)
}

func (g *cgroup) remove() (err error) {
	for _, dir := range g.dirs() {
		err = errors.Join(err, removeGroup(dir))
	}
	return err
}

// removeGroup waits for dying processes to leave.
func removeGroup(dir string) (err error) {
	eventually(func() bool {
		err = os.Remove(dir)
		return !errors.Is(err, unix.EBUSY)
	})
	if os.IsNotExist(err) {
		return nil
	}
	return err
}

// eventually polls for about two seconds, since v1 announces neither a frozen nor an empty group.
func eventually(done func() bool) bool {
	for pause := 100 * time.Microsecond; !done(); pause *= 2 {
		if pause > time.Second {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
