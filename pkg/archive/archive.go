// Package archive moves file trees in and out of streams: the sources that
// users send, which are untrusted, and slipway's own snapshots and layers.
//
// Whatever a stream holds, nothing is written outside the destination. After
// an error the destination holds part of the tree, and the caller discards it.
package archive

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

// The ways in which an archive is refused. Each is wrapped with the particulars.
var (
	ErrTooLarge  = errors.New("over quota")
	ErrUnsafe    = errors.New("unsafe archive")
	ErrTruncated = errors.New("the archive is cut off")
	ErrCorrupt   = errors.New("not a readable archive")
)

const (
	maxPath = 4096
	// maxDepth also bounds the folder handles that are open at once.
	maxDepth = 128
	// opensPerFile and maxLinks keep a small archive of deep paths from costing minutes.
	opensPerFile = 16
	maxLinks     = 10_000
	// bufferSize is that of the one buffer through which an operation copies every file.
	bufferSize = 256 << 10
)

// An entry is a file, a folder or a symbolic link on its way in or out of an archive.
type entry struct {
	name     string
	mode     fs.FileMode
	size     int64
	modified time.Time
	target   string    // of a link
	body     io.Reader // of a file
}

// permissions keeps the run bit alone, so that any uid can read the result.
func (e entry) permissions() fs.FileMode {
	if e.mode.IsDir() || e.mode&0o111 != 0 {
		return 0o755
	}
	return 0o644
}

// classify names the decoders' complaints in this package's terms.
func classify(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return ErrTruncated
	}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	for _, known := range []error{tar.ErrHeader, tar.ErrFieldTooLong, gzip.ErrHeader, gzip.ErrChecksum, zip.ErrFormat, zip.ErrChecksum, zip.ErrAlgorithm} {
		corrupt = corrupt || errors.Is(err, known)
	}
	if corrupt {
		return fmt.Errorf("%w (%w)", ErrCorrupt, err)
	}
	return err
}
