package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// plain is a tree with no sandbox: ordinary processes in a group of their own.
type plain struct {
	exit chan Exit

	mu    sync.Mutex
	group *processGroup // nil once the tree is gone
}

func startPlain(spec Spec) (tree, error) {
	cmd, err := plainCommand(spec)
	if err != nil {
		return nil, err
	}
	p := &plain{exit: make(chan Exit, 1)}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, so keep it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		group, err := startGroup(cmd)
		p.group = group
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // the outcome is in ProcessState
		p.mu.Lock()
		defer p.mu.Unlock()
		group.close()
		p.group = nil
		p.exit <- Exit{Code: exitCode(cmd.ProcessState)}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func plainCommand(spec Spec) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Dir: onHost(spec.Dir, spec.Mounts), Env: []string{}}
	for _, arg := range spec.Args {
		cmd.Args = append(cmd.Args, onHost(arg, spec.Mounts))
	}
	var path []string
	for _, variable := range spec.Env {
		name, value, _ := strings.Cut(variable, "=")
		elements := strings.Split(value, string(os.PathListSeparator))
		for i, element := range elements {
			elements[i] = onHost(element, spec.Mounts)
		}
		if name == "PATH" {
			path = elements
		}
		cmd.Env = append(cmd.Env, name+"="+strings.Join(elements, string(os.PathListSeparator)))
	}
	attach(cmd, spec)
	var err error
	cmd.Path, err = lookPath(cmd.Args[0], path)
	return cmd, err
}

// attach keeps nil files out of cmd's interfaces, where they would not be nil.
func attach(cmd *exec.Cmd, spec Spec) {
	if spec.Stdin != nil {
		cmd.Stdin = spec.Stdin
	}
	if spec.Stdout != nil {
		cmd.Stdout = spec.Stdout
	}
	if spec.Stderr != nil {
		cmd.Stderr = spec.Stderr
	}
}

// onHost translates a path by the last mount that covers it.
func onHost(path string, mounts []Mount) string {
	translated := path
	for _, m := range mounts {
		if rest, ok := strings.CutPrefix(path, m.Target); ok && (rest == "" || rest[0] == '/') {
			translated = m.source() + rest
		}
	}
	return translated
}

// lookPath searches the program's PATH, where exec.LookPath would search slipway's.
func lookPath(name string, dirs []string) (string, error) {
	if name != filepath.Base(name) {
		return name, nil
	}
	if dirs == nil {
		return exec.LookPath(name)
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("no program %q in PATH", name)
}

func (p *plain) signal(send func(*processGroup)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		send(p.group)
	}
}

func (p *plain) wait() Exit           { return <-p.exit }
func (p *plain) terminate()           { p.signal((*processGroup).terminate) }
func (p *plain) kill()                { p.signal((*processGroup).kill) }
func (p *plain) freeze(bool) error    { return errors.ErrUnsupported }
func (p *plain) deleted(string) int64 { return 0 }
func (p *plain) memory() int64        { return 0 }
func (p *plain) ports() []int         { return nil }
func (p *plain) denied() []string     { return nil }

func (p *plain) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}
