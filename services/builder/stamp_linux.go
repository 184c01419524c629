package builder

import (
	"io/fs"
	"syscall"
)

// stamp is when a file last changed in any way. Unlike its modification time, no program can set it back.
func stamp(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ctim.Nano()
	}
	return info.ModTime().UnixNano()
}
