package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// What execve accepts for one string, and for all of them with room to spare.
const (
	maxVariable    = 128<<10 - 1
	maxVariables   = 1000
	maxEnvironment = 5 << 20
)

// Spec describes a program and the sandbox to run it in.
type Spec struct {
	// Args is the command. Args[0] is looked up in the PATH of Env.
	Args []string
	// Env is the whole environment, as NAME=value. It is never put on a command line.
	Env []string
	// Dir is the working folder, as the program sees it.
	Dir string
	// Mounts are applied in order, on top of the host's programs, and may nest.
	Mounts  []Mount
	Limits  Limits
	Network egress.Policy
	// A nil file is the null device. The caller closes its copies after Start.
	Stdin, Stdout, Stderr *os.File
}

// Mount shows the host's folder or file Source at Target, which is created if it is missing.
type Mount struct {
	Source, Target string
	Writable       bool
	// Within, when set, is a folder that Source must not lead out of, even by
	// a link. Set it whenever untrusted code wrote any part of Source's path.
	// Source is then a path under Within, or relative to it.
	Within string
}

// Limits bound a sandbox. A zero field sets no limit, except that Tmp defaults to 100 MB.
type Limits struct {
	// Memory includes what the sandbox writes to /tmp and to a Volume.
	// Tmp is the size of /tmp, and of /dev/shm.
	Memory, Tmp int64
	// Processes counts threads too. Files is open files per process.
	Processes, Files int
	// CPU is the processor time of the whole tree.
	CPU time.Duration
}

// source is the mount's whole path on the host.
func (m Mount) source() string {
	if filepath.IsAbs(m.Source) {
		return m.Source
	}
	return filepath.Join(m.Within, m.Source)
}

// validate names variables and never shows their values, which are secrets.
func (s Spec) validate() error {
	if len(s.Args) == 0 || s.Args[0] == "" {
		return errors.New("no command to run")
	}
	if strings.ContainsRune(s.Dir, 0) {
		return fmt.Errorf("working folder %q holds a NUL byte", s.Dir)
	}
	for i, variable := range s.Env {
		name, _, ok := strings.Cut(variable, "=")
		switch {
		case !ok || name == "":
			return fmt.Errorf("environment variable %d is not of the form NAME=value", i+1)
		case strings.ContainsRune(variable, 0):
			return fmt.Errorf("environment variable %.64q holds a NUL byte; encode the value, as base64 for example", name)
		case len(variable) > maxVariable:
			return fmt.Errorf("environment variable %.64q is over the limit of 128 KB", name)
		}
	}
	if len(s.Env) > maxVariables || s.envSize() > maxEnvironment {
		return fmt.Errorf("the environment is over the limit of %d variables and %d MB", maxVariables, maxEnvironment>>20)
	}
	return nil
}

func (s Spec) envSize() (size int) {
	for _, variable := range s.Env {
		size += len(variable)
	}
	return size
}
