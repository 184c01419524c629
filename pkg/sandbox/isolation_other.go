//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

var errNotLinux = errors.New("the sandbox needs Linux; to develop without one, pass --no-sandbox")

// Supervise does nothing on this system, which has no namespaces.
func Supervise() error { return nil }

// Check reports that this system has no sandbox.
func Check() error { return errNotLinux }

// CheckCgroups reports that this system has none.
func CheckCgroups() error {
	return errors.New("nothing is limited or frozen here; for that, run slipway on Linux")
}

type isolation struct{}

func openIsolation(Config) (*isolation, error) { return nil, errNotLinux }
func (*isolation) start(Spec) (tree, error)    { return nil, errNotLinux }
func (*isolation) hasCgroups() bool            { return false }
func (*isolation) close() error                { return nil }

func supervised() bool                          { return false }
func dieWithParent(*syscall.SysProcAttr)        {}
func grant(string) error                        { return errNotLinux }
func isMounted(string) bool                     { return false }
func mountTmpfs(string, int64) error            { return errNotLinux }
func unmount(string) error                      { return errNotLinux }
func tmpfsUsage(string) (used int64, full bool) { return 0, false }
