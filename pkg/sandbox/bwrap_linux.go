package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// unprivilegedID is who sandboxes are on the host when slipway is root.
	// It is not nobody, whose other processes could read a sandbox's memory.
	unprivilegedID = 65521
	insideID       = "1000"
	hostname       = "sandbox"
)

// hostIdentity is the user and group that sandboxes run as, seen from the host.
func hostIdentity() (uid, gid int) {
	if os.Getuid() == 0 {
		return unprivilegedID, unprivilegedID
	}
	return os.Getuid(), os.Getgid()
}

func findBwrap() (string, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New("the sandbox needs bubblewrap: install it (apt-get install bubblewrap), or run slipway doctor --fix")
	}
	return path, nil
}

// bwrapCommand isolates the tree at root. Every flag here is in bubblewrap 0.8.
func bwrapCommand(bwrap, root string, limits Limits) *exec.Cmd {
	cmd := exec.Command(bwrap,
		"--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--uid", insideID, "--gid", insideID,
		"--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try", "--unshare-uts", "--hostname", hostname,
		"--new-session", "--die-with-parent",
		"--bind", root, "/", "--proc", "/proc", "--dev", "/dev",
		"--size", strconv.FormatInt(limits.tmp(), 10), "--tmpfs", "/dev/shm", "--remount-ro", "/dev", "--remount-ro", "/")
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: unprivilegedID, Gid: unprivilegedID}
	}
	return cmd
}

// passFile hands f to bubblewrap as the descriptor that flag names.
func passFile(cmd *exec.Cmd, flag string, f *os.File) {
	cmd.Args = append(cmd.Args, flag, strconv.Itoa(3+len(cmd.ExtraFiles)))
	cmd.ExtraFiles = append(cmd.ExtraFiles, f)
}

func passBytes(cmd *exec.Cmd, flag string, data []byte) error {
	fd, err := unix.MemfdCreate(flag, unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("memory file for %s: %w", flag, err)
	}
	f := os.NewFile(uintptr(fd), flag)
	passFile(cmd, flag, f)
	_, err = f.WriteAt(data, 0)
	return err
}

// privateArgs are the arguments that bubblewrap reads from a descriptor. It is
// loaded by then and executes nothing outside the sandbox, so no variable can steer it.
func privateArgs(spec Spec) []byte {
	args := fmt.Appendf(nil, "--chdir\x00%s\x00", cmp.Or(spec.Dir, "/"))
	for _, variable := range spec.Env {
		name, value, _ := strings.Cut(variable, "=")
		args = fmt.Appendf(args, "--setenv\x00%s\x00%s\x00", name, value)
	}
	return args
}

// dropAmbientCapabilities keeps this thread's children from inheriting those of a rootless slipway, which bubblewrap refuses.
func dropAmbientCapabilities() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
}
