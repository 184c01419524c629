//go:build linux

package clustertest

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// patience is how long a start or a stop may take on a loaded machine.
const patience = 3 * time.Minute

// Process is a NATS server or a service. It may be started again, on the same data and address.
type Process struct {
	Kind, Name    string
	Data, Address string
	Metrics       string // the address of a service's
	Args, Env     []string

	dir   string
	mu    sync.Mutex
	cmd   *exec.Cmd
	ended chan struct{}
}

// Start does nothing if the process runs. It returns once the process serves.
func (p *Process) Start() error {
	if p.PID() != 0 {
		return nil
	}
	log, err := os.OpenFile(p.Data+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	stdout, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	cmd, ended := exec.Command(p.Args[0], p.Args[1:]...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.Env, w, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(cmd.Start(), w.Close()); err != nil {
		return err
	}
	go func() { _ = cmd.Wait(); close(ended) }() // Stop looks at how it ended
	p.mu.Lock()
	p.cmd, p.ended = cmd, ended
	p.mu.Unlock()
	if p.Kind == NATS {
		return p.awaitPort()
	}
	_ = stdout.SetReadDeadline(time.Now().Add(patience))
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return fmt.Errorf("%s did not start: %w\n%s", p.Name, err, p.Log())
	}
	return nil
}

func (p *Process) awaitPort() error {
	for deadline := time.Now().Add(patience); p.PID() != 0 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", p.Address); err == nil {
			return conn.Close()
		}
	}
	return fmt.Errorf("%s did not start:\n%s", p.Name, p.Log())
}

func (p *Process) running() (*exec.Cmd, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.ended:
		return nil, nil
	default:
		return p.cmd, p.ended
	}
}

// PID is 0 unless the process runs.
func (p *Process) PID() int {
	if cmd, _ := p.running(); cmd != nil {
		return cmd.Process.Pid
	}
	return 0
}

// Kill is kill -9.
func (p *Process) Kill() {
	if cmd, ended := p.running(); cmd != nil {
		_ = cmd.Process.Kill()
		<-ended
	}
}

// Stop fails unless a service that runs exits 0.
func (p *Process) Stop() error {
	cmd, ended := p.running()
	if cmd == nil {
		return nil
	}
	defer time.AfterFunc(patience, p.Kill).Stop()
	_ = cmd.Process.Signal(syscall.SIGTERM)
	<-ended
	if p.Kind != NATS && !cmd.ProcessState.Success() {
		return fmt.Errorf("%s did not stop cleanly: %v\n%s", p.Name, cmd.ProcessState, p.Log())
	}
	return nil
}

// Log is all that the process has logged, in every run.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.Data + ".log")
	return string(text)
}
