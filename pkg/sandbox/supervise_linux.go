package sandbox

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// workerVariable marks the re-executed process, and is the descriptor of its socket to the original.
	workerVariable = "SLIPWAY_SUPERVISED"
	// workerName is that process's name, by which Open knows that it is supervised.
	workerName = "slipway-worker"
)

// Supervise re-executes the program as process 1 of new mount and pid namespaces,
// so that the kernel ends every process and mount with it, however it dies.
// Call it before anything else. It returns in the new process; the original passes
// signals on and exits with the same code. Where namespaces cannot be had it
// returns in the original, and Open refuses unless the sandbox is Disabled.
func Supervise() error {
	if fd, err := strconv.Atoi(os.Getenv(workerVariable)); err == nil && os.Getpid() == 1 {
		becomeWorker(fd)
		return nil
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	// Inherited where it is, since ExtraFiles would displace descriptors that the program was given.
	if _, err := unix.FcntlInt(theirs.Fd(), unix.F_SETFD, 0); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	vacateCgroup()

	runtime.LockOSThread() // the parent-death signal comes when the forking thread ends
	defer runtime.UnlockOSThread()
	worker := &exec.Cmd{
		Path: "/proc/self/exe", Args: os.Args, Env: append(os.Environ(), workerVariable+"="+strconv.Itoa(int(theirs.Fd()))),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: workerAttributes(),
	}
	err = worker.Start()
	_ = theirs.Close()
	if err != nil {
		return nil // there are no namespaces to be had, which Open will say
	}
	if ready, _ := ours.Read(make([]byte, 1)); ready == 0 {
		_ = worker.Wait()
		return nil
	}
	forwardSignals(worker.Process)
	_ = ours.Close() // the worker goes on
	debug.FreeOSMemory()
	_ = worker.Wait() // the outcome is in ProcessState
	os.Exit(exitCode(worker.ProcessState))
	return nil
}

func workerAttributes() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		Pdeathsig:  unix.SIGKILL,
		Setsid:     true, // or a terminal's Ctrl-C would arrive twice, directly and forwarded
	}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_DAC_OVERRIDE}
	}
	return attr
}

func forwardSignals(worker *os.Process) {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		for s := range signals {
			if s == unix.SIGTSTP { // Ctrl-Z; process 1 stops only for SIGSTOP
				_ = worker.Signal(unix.SIGSTOP)
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			} else {
				_ = worker.Signal(s)
			}
		}
	}()
}

// becomeWorker exits without a word when it cannot mount; the original then carries on unsupervised.
func becomeWorker(supervisor int) {
	// As a slave, not private, so that a disk that the host unmounts is not held here.
	if unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") != nil ||
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") != nil ||
		os.WriteFile("/proc/self/comm", []byte(workerName), 0) != nil {
		os.Exit(1)
	}
	// This fails if the original died before the parent-death signal was armed.
	if _, err := unix.Write(supervisor, []byte{1}); err != nil {
		os.Exit(1)
	}
	_, _ = unix.Read(supervisor, make([]byte, 1)) // until signals are being forwarded
	_ = unix.Close(supervisor)
	_ = os.Unsetenv(workerVariable)
	go reapOrphans()
}

func supervised() bool {
	name, _ := os.ReadFile("/proc/self/comm")
	return string(name) == workerName+"\n"
}

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = unix.SIGKILL }
