package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
)

const (
	// unified is the name of the v2 hierarchy among the v1 controllers' names.
	unified = ""
	// leaf is where slipway's own processes move on v2, as a group with processes cannot give limits to its children.
	leaf = "slipway.self"
)

// ownHierarchies maps each mounted controller to the folder of the cgroup that slipway was started in.
func ownHierarchies() map[string]string {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2")) // none, if unreadable
	membership, _ := os.ReadFile("/proc/self/cgroup")
	return hierarchies(string(membership), mounts)
}

func hierarchies(membership string, mounts []*mountinfo.Info) map[string]string {
	own := map[string]string{}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			continue
		}
		for controller := range strings.SplitSeq(fields[1], ",") {
			for _, m := range mounts {
				serves := m.FSType == "cgroup2"
				if controller != unified {
					serves = m.FSType != "cgroup2" && slices.Contains(strings.Split(m.VFSOptions, ","), controller)
				}
				if path, err := filepath.Rel(m.Root, fields[2]); serves && err == nil && filepath.IsLocal(path) {
					own[controller] = strings.TrimSuffix(filepath.Join(m.Mountpoint, path), "/"+leaf)
				}
			}
		}
	}
	return own
}

// vacateCgroup moves the process into leaf when it is alone in a v2 group. The
// supervisor does this, since the worker cannot name it. A failure shows in Open.
func vacateCgroup() {
	own := ownHierarchies()
	if own["memory"] != "" || own[unified] == "" {
		return
	}
	if readFile(own[unified]+"/cgroup.procs") == strconv.Itoa(os.Getpid()) {
		dir := filepath.Join(own[unified], leaf)
		_ = os.Mkdir(dir, 0o755)
		_ = writeFile(dir+"/cgroup.procs", "0")
	}
}

// writeFile writes to a control file, which it never creates.
func writeFile(path, value string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}

// readFile reads a control file; one that is gone is empty.
func readFile(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}

// readField is the number that follows key in a file of the kernel's, or 0.
func readField(path, key string) int64 {
	fields := strings.Fields(readFile(path))
	i := slices.Index(fields, key)
	if i < 0 || i+1 == len(fields) {
		return 0
	}
	n, _ := strconv.ParseInt(fields[i+1], 10, 64)
	return n
}
