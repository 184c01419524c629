package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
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
	"etc/passwd":        "sandbox:x:" + insideID + ":" + insideID + "::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
	"etc/group":         "sandbox:x:" + insideID + ":\nnogroup:x:65534:\n",
	"etc/hosts":         "127.0.0.1 localhost " + hostname + "\n::1 localhost\n",
	"etc/resolv.conf":   "nameserver 127.0.0.1\n",
	"etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}

// A graft is a mount whose source has been resolved and copied, and is not attached anywhere yet.
type graft struct {
	Mount
	tree *os.File
}

// stageRoot gives the calling thread a mount namespace of its own, with the sandbox's root at stage.
// Both ends of each mount are descriptors, so a link that untrusted code plants or swaps changes nothing.
func stageRoot(spec Spec) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("new mount namespace: %w", err)
	}
	unix.Umask(0o022) // the thread's own, since the unshare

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
	return unix.MountSetattr(unix.AT_FDCWD, stage, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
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

func detach(m Mount) (graft, error) {
	source, err := openSource(m)
	if errors.Is(err, unix.EXDEV) {
		return graft{}, fmt.Errorf("mount %s: %s leads out of %s", m.Target, m.Source, m.Within)
	} else if err != nil {
		return graft{}, fmt.Errorf("mount %s: %s: %w", m.Target, m.source(), err)
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return graft{}, fmt.Errorf("mount %s: %s: %w", m.Target, m.source(), err)
	}
	return graft{m, os.NewFile(uintptr(tree), m.Source)}, nil
}

func openSource(m Mount) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if m.Within == "" {
		return unix.Open(m.Source, flags, 0)
	}
	beneath, err := filepath.Rel(m.Within, m.source())
	if err != nil {
		return 0, err
	}
	base, err := unix.Open(m.Within, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(base)
	return unix.Openat2(base, beneath, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS})
}

// attachAll makes every mount point before it seals any mount, since one may lie in an earlier, read-only mount.
func attachAll(root *os.Root, grafts []graft) error {
	for _, g := range grafts {
		if err := g.attach(root); err != nil {
			return fmt.Errorf("mount %s: %w", g.Target, err)
		}
	}
	for _, g := range grafts {
		// Recursive, for what the host has mounted under a source. A nested mount comes later, and sets itself right.
		flags, attr := uint(unix.AT_RECURSIVE), unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
		if g.Writable {
			flags, attr = 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}
		}
		if err := unix.MountSetattr(int(g.tree.Fd()), "", unix.AT_EMPTY_PATH|flags, &attr); err != nil {
			return fmt.Errorf("set the access of %s: %w", g.Target, err)
		}
	}
	return nil
}

func (g graft) attach(root *os.Root) error {
	name, absolute := strings.CutPrefix(filepath.Clean(g.Target), "/")
	if !absolute || name == "" {
		return errors.New("the target must be an absolute path other than /")
	}
	source, err := g.tree.Stat()
	if err != nil {
		return err
	}
	folder, flags := name, unix.O_DIRECTORY
	if !source.IsDir() {
		folder, flags = filepath.Dir(name), unix.O_CREAT|unix.O_NONBLOCK
	}
	if err := root.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	target, err := root.OpenFile(name, flags, 0o644)
	if err != nil {
		return err
	}
	defer target.Close()
	return unix.MoveMount(int(g.tree.Fd()), "", int(target.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
