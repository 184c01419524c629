package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Volume is a folder with a quota of bytes and of files. Only this process and its children see its content.
type Volume struct {
	Path string
	// Root reaches the content without following a link out of it.
	Root *os.Root
	Size int64

	mounted bool
	close   func() error
}

// Volume makes an empty quota tmpfs at path, which sandboxes may write to.
// When Disabled it is a plain folder with no quota. What an earlier run left at path is deleted.
func (h *Host) Volume(path string, size int64) (*Volume, error) {
	if size <= 0 {
		return nil, fmt.Errorf("a volume's size must be above zero, not %d", size)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	v := &Volume{Path: path, Size: size}
	v.close = sync.OnceValue(v.remove)
	if isMounted(path) {
		return nil, fmt.Errorf("%s is in use by another volume or mount", path)
	}
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(path, 0o700)); err != nil {
		return nil, err
	}
	if h.tmpfs {
		if err := mountTmpfs(path, size); err != nil {
			return nil, errors.Join(err, v.Close())
		}
		v.mounted = true
	}
	if v.Root, err = os.OpenRoot(path); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// InMemory reports whether the volume is a tmpfs, and not a plain folder.
func (v *Volume) InMemory() bool { return v.mounted }

// Used is the number of bytes in use.
func (v *Volume) Used() (used int64) {
	if v.mounted {
		used, _ = tmpfsUsage(v.Path)
	} else {
		walkFiles(v.Root.FS(), func(_ string, size int64) { used += size })
	}
	return used
}

// Full reports whether the volume has run out of bytes or of files.
func (v *Volume) Full() bool {
	if !v.mounted {
		return false
	}
	_, full := tmpfsUsage(v.Path)
	return full
}

// Close unmounts and deletes the volume. A sandbox that has it mounted keeps the content until it ends.
func (v *Volume) Close() error { return v.close() }

func (v *Volume) remove() error {
	if v.Root != nil {
		_ = v.Root.Close() // a folder's handle has nothing to flush
	}
	if v.mounted {
		if err := unmount(v.Path); err != nil {
			return err
		}
	}
	return os.RemoveAll(v.Path)
}
