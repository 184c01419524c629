//go:build !linux

package spawner

// flush leaves it to the system: only Linux can sync one file system.
func flush(string) error { return nil }
