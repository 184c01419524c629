package spawner

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// flush returns once a folder's file system is on disk.
func flush(folder string) error {
	f, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}

// isEmpty reports whether a folder is known to hold nothing, or is missing. Through package os it would take
// more than twice the system calls.
func isEmpty(folder string) bool {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EINTR) {
		return isEmpty(folder)
	}
	if err != nil {
		return errors.Is(err, unix.ENOENT)
	}
	defer unix.Close(fd)
	var entries [512]byte // room for one with the longest name
	for {
		n, err := unix.ReadDirent(fd, entries[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err == nil
		}
		if _, found, _ := unix.ParseDirent(entries[:n], 1, nil); found > 0 { // it skips . and ..
			return false
		}
	}
}

// settleFor is longer than a tick of any file system's clock, within which two changes get the same stamp.
const settleFor = 2 * time.Second

// quickIsEmpty returns isEmpty for a folder that is asked about after every call. It does not read the folder again while
// its time of change, which no server can set, is that at which it was found empty.
func quickIsEmpty(folder string) func() bool {
	stamped := sync.OnceValue(func() bool { return stampsChanges(folder) })
	var emptyAt atomic.Pointer[unix.Timespec]
	return func() bool {
		var stat unix.Stat_t
		if !stamped() || unix.Stat(folder, &stat) != nil {
			return isEmpty(folder)
		}
		if known := emptyAt.Load(); known != nil && *known == stat.Ctim {
			return true
		}
		settled := time.Since(time.Unix(stat.Ctim.Unix())) > settleFor
		empty := isEmpty(folder)
		if empty && settled {
			emptyAt.Store(new(stat.Ctim))
		}
		return empty
	}
}

// stampsChanges reports whether a folder's file system is known to show each change at once, by this machine's clock.
func stampsChanges(folder string) bool {
	var stat unix.Statfs_t
	if unix.Statfs(folder, &stat) != nil {
		return false
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}
