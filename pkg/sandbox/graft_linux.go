package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const pathOnly = unix.O_PATH | unix.O_CLOEXEC

// A graft is a mount whose source has been resolved and copied, and is not attached anywhere yet.
type graft struct {
	Mount
	tree *os.File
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
	if m.Within == "" {
		return unix.Open(m.Source, pathOnly, 0)
	}
	beneath, err := filepath.Rel(m.Within, m.source())
	if err != nil {
		return 0, err
	}
	return resolve(m.Within, beneath, unix.RESOLVE_BENEATH)
}

// resolve opens name, confined to dir in the way that how says.
func resolve(dir, name string, how uint64) (fd int, err error) {
	base, err := unix.Open(dir, pathOnly|unix.O_DIRECTORY, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(base)
	for range 100 { // a rename anywhere on the machine makes the kernel give up on a ".."
		fd, err = unix.Openat2(base, name, &unix.OpenHow{Flags: pathOnly, Resolve: how | unix.RESOLVE_NO_MAGICLINKS})
		if !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return fd, err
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
	target, err := openTarget(name)
	if errors.Is(err, unix.ENOENT) {
		if err := g.makeTarget(root, name); err != nil {
			return err
		}
		target, err = openTarget(name)
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(int(g.tree.Fd()), "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// openTarget follows links as the sandbox would, so never out of its root.
func openTarget(name string) (int, error) { return resolve(stage, name, unix.RESOLVE_IN_ROOT) }

func (g graft) makeTarget(root *os.Root, name string) error {
	source, err := g.tree.Stat()
	if err != nil {
		return err
	}
	if source.IsDir() {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_CREATE|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}
