//go:build !linux

package builder

import "io/fs"

// stamp is when a file was last written.
func stamp(info fs.FileInfo) int64 { return info.ModTime().UnixNano() }
