package spawner

import (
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
