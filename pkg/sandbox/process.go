package sandbox

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"
)

// Exit says how a program ended.
type Exit struct {
	// Code is the exit status, or 128 plus the number of the signal that ended it.
	Code int
	// The program failed, and had reached Limits.Memory or Limits.CPU.
	OutOfMemory, OutOfCPU bool
}

// A tree is a program and all its descendants, isolated or plain.
type tree interface {
	wait() Exit
	terminate()
	kill()
	freeze(frozen bool) error
	dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	ports() []int
	denied() []string
	deleted(folder string) int64
	memory() int64
}

// Process is a started program. When the program exits, its descendants are killed.
type Process struct {
	tree tree
	done chan struct{}
	exit Exit
}

// Done is closed when the whole tree is gone and everything is released.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for Done and says how the program ended.
func (p *Process) Exit() Exit {
	<-p.done
	return p.exit
}

// Terminate sends SIGTERM to the program's process group, and thaws it.
func (p *Process) Terminate() { p.tree.terminate() }

// Kill ends the whole tree, frozen or not.
func (p *Process) Kill() { p.tree.kill() }

// Freeze stops the whole tree. Without cgroups it returns errors.ErrUnsupported.
func (p *Process) Freeze() error { return p.tree.freeze(true) }

// Thaw undoes Freeze.
func (p *Process) Thaw() error { return p.tree.freeze(false) }

// Dial connects to a TCP port on the sandbox's own loopback, IPv4 or IPv6.
func (p *Process) Dial(ctx context.Context, port int) (net.Conn, error) {
	if port < 1 || port > 65535 {
		return nil, &net.AddrError{Err: "the port must be between 1 and 65535"}
	}
	conn, err := p.tree.dial(ctx, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)))
	if err != nil {
		if conn, err := p.tree.dial(ctx, netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// Ports lists the TCP ports that the program listens on. With no sandbox they cannot be told from the host's, and it lists none.
func (p *Process) Ports() []int { return p.tree.ports() }

// Denied lists the latest destinations that egress refused, as host:port.
func (p *Process) Denied() []string { return p.tree.denied() }

// Deleted is the size of the files on a folder's file system that the tree has deleted but holds open, which no walk
// of the folder finds. With no sandbox it is 0.
func (p *Process) Deleted(folder string) int64 { return p.tree.deleted(folder) }

// Memory returns the bytes that the program holds and that the kernel cannot take back. With no cgroup it is 0.
func (p *Process) Memory() int64 { return p.tree.memory() }

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
