package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A tmpfs allows one file for each page of its size, which is the least that a file with content takes.
const (
	bytesPerFile = 4096
	minFiles     = 64
)

// mountTmpfs mounts a quota tmpfs that sandboxes own.
func mountTmpfs(path string, size int64) error {
	uid, gid := hostIdentity()
	options := fmt.Sprintf("size=%d,nr_inodes=%d,mode=755,uid=%d,gid=%d", size, max(size/bytesPerFile, minFiles), uid, gid)
	if err := unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mount a tmpfs at %s: %w", path, err)
	}
	return nil
}

func unmount(path string) error {
	if err := unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
		return fmt.Errorf("unmount %s: %w", path, err)
	}
	return nil
}

func isMounted(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func tmpfsUsage(path string) (used int64, full bool) {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil {
		return 0, false
	}
	return int64((stat.Blocks - stat.Bfree) * uint64(stat.Bsize)), stat.Bfree == 0 || stat.Ffree == 0
}

func grant(dir string) error {
	if os.Getuid() != 0 {
		return nil // sandboxes run as this user already
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return chownTree(root)
}

// chownTree closes root. It opens each folder from its parent, so a file costs one lookup however deep it lies.
func chownTree(root *os.Root) error {
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	uid, gid := hostIdentity()
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			err = root.Lchown(entry.Name(), uid, gid)
		} else if sub, openErr := root.OpenRoot(entry.Name()); openErr != nil {
			err = openErr
		} else {
			err = chownTree(sub)
		}
		if err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return dir.Chown(uid, gid)
}
