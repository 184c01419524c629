package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

const (
	// stage is covered, on the starting thread only, by what becomes the sandbox's root.
	// bubblewrap can reach it there under any uid, whatever the modes of the sources' parents.
	stage      = "/tmp"
	defaultTmp = 100 << 20
)

// hostFiles are shown read-only where they exist: programs, and what they need to load and to trust TLS.
var hostFiles = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf",
	"/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates/extracted",
}

var generatedFiles = map[string]string{
	emptyFile:           "",
	"etc/passwd":        "sandbox:x:" + insideID + ":" + insideID + "::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
	"etc/group":         "sandbox:x:" + insideID + ":\nnogroup:x:65534:\n",
	"etc/hosts":         "127.0.0.1 localhost " + hostname + "\n::1 localhost\n",
	"etc/resolv.conf":   "nameserver 127.0.0.1\n",
	"etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}

// mountTemplate copies the mount namespace as it is before any volume. Sandboxes start from
// the copy, since bubblewrap reads the whole mount table for each of its own mounts.
func mountTemplate() (template *os.File, err error) {
	done := make(chan struct{})
	egress.OnSpareThread(func() {
		defer close(done)
		if err = os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNS)); err == nil {
			template, err = os.Open("/proc/thread-self/ns/mnt")
		}
	})
	<-done
	return template, err
}

func enterCopy(template *os.File) error {
	err := unix.Unshare(unix.CLONE_FS)
	if err == nil {
		err = unix.Setns(int(template.Fd()), unix.CLONE_NEWNS)
	}
	if err == nil {
		err = unix.Unshare(unix.CLONE_NEWNS)
	}
	if err != nil {
		return fmt.Errorf("new mount namespace: %w", err)
	}
	unix.Umask(0o022) // the thread's own by now
	return nil
}

// stageRoot moves the calling thread to a copy of template, with the sandbox's root at stage.
// Both ends of each mount are descriptors, so a link that untrusted code plants or swaps cannot lead out.
func stageRoot(template *os.File, spec Spec) error {
	var system, own []graft
	defer func() {
		for _, g := range append(system, own...) {
			_ = g.tree.Close()
		}
	}()
	for _, path := range hostFiles {
		g, err := detach(Mount{Source: path, Target: path})
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		system = append(system, g)
	}
	for _, m := range spec.Mounts {
		g, err := detach(m)
		if err != nil {
			return err
		}
		own = append(own, g)
	}

	if err := enterCopy(template); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return fmt.Errorf("mount the sandbox's root: %w", err)
	}
	root, err := os.OpenRoot(stage)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := furnish(root, spec.Limits); err != nil {
		return err
	}
	// The host's folders are sealed first, so that no mount point is ever created in them.
	if err := attachAll(root, system); err != nil {
		return err
	}
	if err := attachAll(root, own); err != nil {
		return err
	}
	// bubblewrap seals the root itself. Here that could fail, while another thread's fork holds a file just written.
	return conceal(root, spec.Mounts)
}

func (l Limits) tmp() int64 { return cmp.Or(l.Tmp, defaultTmp) }

func furnish(root *os.Root, limits Limits) error {
	for _, dir := range []string{"dev", "etc", "proc", "tmp"} {
		if err := root.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	for name, content := range generatedFiles {
		if err := root.WriteFile(name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return mountTmpfs(stage+"/tmp", limits.tmp())
}
