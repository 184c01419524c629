//go:build !linux

package spawner

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// flush leaves it to the system: only Linux can sync one file system.
func flush(string) error { return nil }

// isEmpty reports whether a folder is known to hold nothing, or is missing.
func isEmpty(folder string) bool {
	f, err := os.Open(folder)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	_, err = f.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// quickIsEmpty has no shortcut here.
func quickIsEmpty(folder string) func() bool {
	return func() bool { return isEmpty(folder) }
}
