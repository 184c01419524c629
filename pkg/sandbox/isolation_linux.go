package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

const requirements = "it needs Linux 5.12, bubblewrap 0.8 and user namespaces " +
	"(sysctl user.max_user_namespaces above 0; on Ubuntu, the AppArmor profile in docs/operating.md; in a container, see docs/compose.md); " +
	"to develop without it, pass --no-sandbox"

// isolation is what all of a host's sandboxes share.
type isolation struct {
	bwrap   string
	seccomp []byte
	mounts  *os.File // see mountTemplate
	cgroups *cgroups // nil where none is writable
	log     *slog.Logger
}

// Check reports whether a sandbox would work here, and if not names the fix. It does not need Supervise.
func Check() error {
	bwrap, err := findBwrap()
	if err != nil {
		return err
	}
	if _, err := seccompFilter(); err != nil {
		return err
	}
	worker := exec.Command("/bin/true")
	worker.SysProcAttr = workerAttributes()
	if err := worker.Run(); err != nil {
		return broken(fmt.Errorf("new namespaces: %w", err), nil)
	}
	sandbox := bwrapCommand(bwrap, "/", Limits{})
	sandbox.Args = append(sandbox.Args, "--unshare-net", "/bin/true")
	result := make(chan error)
	egress.OnSpareThread(func() {
		var output []byte
		err := dropAmbientCapabilities()
		if err == nil {
			output, err = sandbox.CombinedOutput()
		}
		if err != nil {
			err = broken(err, output)
		}
		result <- err
	})
	return <-result
}

func broken(cause error, output []byte) error {
	if output = bytes.TrimSpace(output); len(output) > 0 {
		cause = errors.New(string(output))
	}
	return fmt.Errorf("the sandbox does not work here (%w): %s", cause, requirements)
}

func openIsolation(cfg Config) (*isolation, error) {
	if !supervised() {
		if err := Check(); err != nil {
			return nil, err
		}
		return nil, broken(errors.New("slipway is not in namespaces of its own"), nil)
	}
	// Descriptors that slipway inherited would be passed on to every sandbox.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, broken(fmt.Errorf("close_range: %w", err), nil)
	}
	i := &isolation{log: cfg.Log}
	var err error
	if i.bwrap, err = findBwrap(); err != nil {
		return nil, err
	}
	if i.seccomp, err = seccompFilter(); err != nil {
		return nil, err
	}
	if i.mounts, err = mountTemplate(); err != nil {
		return nil, broken(err, nil)
	}
	if i.cgroups, err = openCgroups(ownHierarchies(), filepath.Base(cfg.Dir)); err != nil {
		cfg.Log.Warn(withoutCgroups, "cause", err)
	}
	if err := i.probe(); err != nil {
		return nil, errors.Join(err, i.close())
	}
	return i, nil
}

// probe runs a sandbox that uses every mechanism.
func (i *isolation) probe() error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	t, err := i.start(Spec{Args: []string{"/bin/true"}, Network: egress.Policy{Public: true}, Stderr: w})
	_ = w.Close()
	output, _ := io.ReadAll(r)
	if err != nil {
		return broken(err, output)
	}
	if exit := t.wait(); exit.Code != 0 {
		return broken(fmt.Errorf("exit status %d", exit.Code), output)
	}
	return nil
}

func (i *isolation) hasCgroups() bool { return i.cgroups != nil }

func (i *isolation) close() error {
	if i.cgroups == nil {
		return i.mounts.Close()
	}
	return errors.Join(i.cgroups.close(), i.mounts.Close())
}
