package sandbox

import (
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// processGroup is a job object, whose processes end when slipway's handle to it closes.
type processGroup struct {
	job windows.Handle
	id  uint32
}

func startGroup(cmd *exec.Cmd) (*processGroup, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &processGroup{job: job}
	if err := g.start(cmd); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *processGroup) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return err
	}
	g.id = uint32(cmd.Process.Pid)
	_ = cmd.Process.WithHandle(func(process uintptr) { err = windows.AssignProcessToJobObject(g.job, windows.Handle(process)) })
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

func (g *processGroup) terminate() {
	if windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, g.id) != nil {
		g.kill()
	}
}

func (g *processGroup) kill()  { _ = windows.TerminateJobObject(g.job, 128+uint32(syscall.SIGKILL)) }
func (g *processGroup) close() { _ = windows.CloseHandle(g.job) }
