//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

type processGroup struct{ id int }

func startGroup(cmd *exec.Cmd) (*processGroup, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &processGroup{cmd.Process.Pid}, nil
}

// Signalling fails only when the group is already gone.
func (g *processGroup) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *processGroup) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }
func (g *processGroup) close()     { g.kill() }
