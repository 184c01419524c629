package sandbox

import (
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

const emptyFile = "etc/.empty"

// conceal shows an empty file in place of the package clients' global settings. They lie beside the
// host's programs, and may hold its registry credentials.
func conceal(root *os.Root, mounts []Mount) error {
	prefixes := []string{"/usr", "/usr/local"}
	for _, m := range mounts {
		if m.Source == m.Target { // a runtime, shown where the host has it
			prefixes = append(prefixes, m.Target)
		}
	}
	for _, prefix := range prefixes {
		for _, name := range []string{"etc/npmrc", "etc/yarnrc", "etc/pip.conf", "pip.conf"} {
			settings := path.Join(".", prefix, name)
			if info, err := root.Stat(settings); err != nil || !info.Mode().IsRegular() {
				continue
			}
			target := path.Join(stage, settings)
			err := unix.Mount(path.Join(stage, emptyFile), target, "", unix.MS_BIND, "")
			if err == nil {
				err = unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
			}
			if err != nil {
				return fmt.Errorf("conceal /%s: %w", settings, err)
			}
		}
	}
	return nil
}
