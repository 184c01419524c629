package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func (s *stage) command(dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, env
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 20 * time.Second
	return cmd
}

// output runs a command to its end.
func (s *stage) output(dir string, env []string, args ...string) ([]byte, error) {
	cmd := s.command(dir, env, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(args[0]), args[1], err, out, &stderr)
	}
	return out, nil
}

// process is a program that runs until its stage is cleared.
type process struct {
	pid  int
	log  string
	done chan struct{}
}

func (s *stage) start(env []string, args ...string) (*process, error) {
	log, err := os.CreateTemp(s.dir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, stop := context.WithCancel(s.ctx)
	cmd := (&stage{ctx: ctx}).command(s.dir, env, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, log: log.Name(), done: make(chan struct{})}
	go func() { _ = cmd.Wait(); close(p.done) }()
	s.cleanup(func() { stop(); <-p.done })
	return p, nil
}

// await polls, since from outside a process there is no event to wait on.
func (p *process) await(ctx context.Context, what string, every time.Duration, happened func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for !happened() {
		var problem string
		select {
		case <-time.After(every):
			continue
		case <-p.done:
			problem = "exited"
		case <-ctx.Done():
			problem = "ran out of time"
		}
		log, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s before it was %s\n%s", problem, what, log[max(0, len(log)-2000):])
	}
	return nil
}

// settle waits until the process and its descendants have all but stopped using the CPU.
func (p *process) settle(ctx context.Context) error {
	last := -1
	return p.await(ctx, "idle", 400*time.Millisecond, func() bool {
		before := last
		last = 0
		for _, pid := range tree(p.pid) {
			stat := readProc(pid, "stat")
			if fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]); len(fields) > 14 {
				for _, field := range fields[11:15] { // its own ticks and its dead children's
					ticks, _ := strconv.Atoi(field)
					last += ticks
				}
			}
		}
		return before >= 0 && last >= before && last-before <= 1
	})
}

// memory adds up, in bytes, a field of smaps_rollup for the process and its
// descendants, but for the MCP servers: the Node processes under it.
func (p *process) memory(field string) (float64, error) {
	var total float64
	for _, pid := range tree(p.pid) {
		program, _, _ := strings.Cut(readProc(pid, "cmdline"), "\x00")
		if program == "" || pid != p.pid && filepath.Base(program) == "node" {
			continue
		}
		_, pss, _ := strings.Cut(readProc(pid, "smaps_rollup"), "\n"+field+":")
		var kilobytes float64
		if _, err := fmt.Sscan(pss, &kilobytes); err != nil {
			return 0, fmt.Errorf("the memory of %s (%d) is unreadable; run as root", program, pid)
		}
		total += kilobytes * 1024
	}
	if total == 0 {
		return 0, errors.New("the process is gone")
	}
	return total, nil
}

func tree(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(children)) {
			child, _ := strconv.Atoi(field)
			pids = append(pids, tree(child)...)
		}
	}
	return pids
}

func readProc(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
