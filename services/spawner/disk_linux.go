package spawner

import (
	"errors"
	"os"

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

// isEmpty reports whether a folder is known to hold nothing, or is missing. Every call to an instance without data
// asks this, and through package os it would take more than twice the system calls.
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
