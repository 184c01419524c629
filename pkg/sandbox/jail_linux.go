package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// jail is a sandboxed tree. One thread makes its namespaces, forks bubblewrap, and waits for it.
type jail struct {
	host    *isolation
	limits  Limits
	network *egress.Network
	cgroup  *cgroup // nil without cgroups
	bwrap   *exec.Cmd
	init    *os.Process // the sandbox's process 1, which leads the program's group
	exit    chan Exit

	mu       sync.Mutex
	gone     bool
	outOfCPU bool
}

func (i *isolation) start(spec Spec) (tree, error) {
	j := &jail{host: i, limits: spec.Limits, exit: make(chan Exit, 1)}
	started := make(chan error)
	egress.OnSpareThread(func() {
		if err := j.launch(spec); err != nil {
			j.release()
			started <- err
			return
		}
		started <- nil
		j.exit <- j.await()
	})
	if err := <-started; err != nil {
		return nil, err
	}
	if j.cgroup != nil && j.limits.CPU > 0 {
		j.watchCPU()
	}
	return j, nil
}

func (j *jail) launch(spec Spec) (err error) {
	if j.host.cgroups != nil {
		if j.cgroup, err = j.host.cgroups.create(spec.Limits); err != nil {
			return err
		}
	}
	if j.network, err = egress.Enter(spec.Network, j.host.log); err != nil {
		return err
	}
	if err := stageRoot(j.host.mounts, spec); err != nil {
		return err
	}

	// bubblewrap names its process 1 on this socket, and holds the program back until it hears an answer.
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	if err := j.fork(spec, theirs); err != nil {
		return err
	}
	if err := j.restrain(spec, ours); err != nil {
		_ = j.bwrap.Process.Kill()
		_ = j.bwrap.Wait()
		return err
	}
	_, _ = ours.Write([]byte{1}) // if bubblewrap has failed, its exit says so
	return nil
}

// fork starts bubblewrap, and closes socket.
func (j *jail) fork(spec Spec, socket *os.File) error {
	cmd := bwrapCommand(j.host.bwrap, stage, spec.Limits)
	defer func() {
		for _, f := range cmd.ExtraFiles {
			_ = f.Close()
		}
	}()
	passFile(cmd, "--info-fd", socket)
	passFile(cmd, "--block-fd", socket)
	if err := errors.Join(passBytes(cmd, "--args", privateArgs(spec)), passBytes(cmd, "--seccomp", j.host.seccomp)); err != nil {
		return err
	}
	cmd.Args = append(append(cmd.Args, "--"), spec.Args...)
	attach(cmd, spec)
	sharePipes(spec.Stdin, spec.Stdout, spec.Stderr)
	if err := dropAmbientCapabilities(); err != nil {
		return err
	}
	j.bwrap = cmd
	if j.cgroup == nil {
		return cmd.Start()
	}
	return j.cgroup.start(cmd)
}

// sharePipes lets the program reopen its pipes, as writing to /dev/stderr does.
func sharePipes(files ...*os.File) {
	for _, f := range files {
		if info, err := f.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			_ = f.Chown(hostIdentity()) // without it, only reopening fails
		}
	}
}

// restrain learns the sandbox's process 1, and gives it its limits.
func (j *jail) restrain(spec Spec, socket *os.File) (err error) {
	var info struct {
		Pid int `json:"child-pid"`
	}
	if err := json.NewDecoder(socket).Decode(&info); err != nil {
		return fmt.Errorf("bubblewrap ended before it made the sandbox (%w); run slipway doctor", err)
	}
	if j.init, err = os.FindProcess(info.Pid); err != nil {
		return err
	}
	return setRlimits(info.Pid, rlimits(spec, j.cgroup != nil))
}

func (j *jail) await() Exit {
	_ = j.bwrap.Wait() // the outcome is in ProcessState
	exit := Exit{Code: exitCode(j.bwrap.ProcessState)}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.gone = true
	if j.cgroup == nil {
		exit.OutOfCPU = j.limits.CPU > 0 && exit.Code == 128+int(unix.SIGXCPU)
	} else if exit.Code != 0 {
		exit.OutOfCPU, exit.OutOfMemory = j.outOfCPU, j.cgroup.wasOutOfMemory()
	}
	j.release()
	return exit
}

// release undoes whatever part of launch was done. bubblewrap has exited, so its process 1 is now slipway's child.
func (j *jail) release() {
	if j.init != nil {
		j.killInit()
		_, _ = j.init.Wait() // which returns only when the whole namespace is empty
		_ = j.init.Release()
	}
	if j.network != nil {
		j.network.Close()
	}
	if j.cgroup != nil {
		if err := j.cgroup.remove(); err != nil {
			j.host.log.Warn("a sandbox's cgroup stays until the next start", "error", err)
		}
	}
}

func (j *jail) whileAlive(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.gone {
		f()
	}
}

// thaw follows every signal: a v1 freezer holds back even SIGKILL.
func (j *jail) thaw() {
	if j.cgroup != nil {
		_ = j.cgroup.thaw() // fails only when the group is gone
	}
}

func (j *jail) terminate() {
	j.whileAlive(func() {
		if unix.Kill(-j.init.Pid, unix.SIGTERM) != nil {
			_ = j.init.Kill() // there is no group yet, so the program has not started
		}
		j.thaw()
	})
}

func (j *jail) kill() {
	j.whileAlive(j.killInit)
}

// killInit ends the tree: the kernel kills a pid namespace with its process 1.
func (j *jail) killInit() {
	_ = j.init.Kill()
	j.thaw()
}

func (j *jail) freeze(frozen bool) error {
	if j.cgroup == nil {
		return errors.ErrUnsupported
	}
	err := os.ErrProcessDone
	j.whileAlive(func() {
		if frozen {
			err = j.cgroup.freeze()
		} else {
			err = j.cgroup.thaw()
		}
	})
	return err
}

func (j *jail) wait() Exit       { return <-j.exit }
func (j *jail) ports() []int     { return j.network.Ports() }
func (j *jail) denied() []string { return j.network.Denied() }

func (j *jail) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return j.network.Dial(ctx, to)
}

func socketPair() (ours, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("new socket pair: %w", err)
	}
	return os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs"), nil
}
