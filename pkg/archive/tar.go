package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
)

// A filter decides what becomes of an entry: it may change it, or leave it out.
type filter func(e *entry) (keep bool, err error)

func keepAll(*entry) (bool, error) { return true, nil }

// readTar adds a tar stream's entries to the tree, and reads the stream to its
// end, which is where the layers beneath verify their checksums.
func (t *tree) readTar(ctx context.Context, r io.Reader, keep filter) error {
	s := &stream{ctx: ctx, r: r, left: t.quota.limits.streamBytes()}
	tr := tar.NewReader(s)
	for {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := t.addHeader(h, tr, keep); err != nil {
			return err
		}
	}
	s.mayEnd = true
	// bsdtar pads what it writes to a pipe with zeros, after the gzip stream.
	if _, err := io.Copy(io.Discard, s); err != nil && !errors.Is(err, gzip.ErrHeader) {
		return err
	}
	return nil
}

func (t *tree) addHeader(h *tar.Header, body io.Reader, keep filter) error {
	e := entry{name: h.Name, mode: fs.FileMode(h.Mode).Perm(), modified: h.ModTime, target: h.Linkname}
	switch h.Typeflag {
	case tar.TypeXGlobalHeader: // where git archive notes the commit
		return nil
	case tar.TypeDir:
		e.mode |= fs.ModeDir
	case tar.TypeSymlink:
		e.mode |= fs.ModeSymlink
	case tar.TypeReg, tar.TypeGNUSparse:
		e.size, e.body = h.Size, body
	case tar.TypeLink:
		return t.addHardLink(e, keep)
	default:
		e.mode |= fs.ModeIrregular
	}
	return t.addFiltered(e, keep)
}

func (t *tree) addFiltered(e entry, keep filter) error {
	if ok, err := keep.apply(&e); !ok {
		return err
	}
	return t.add(e)
}

// apply checks and cleans the entry's name, which filters rely on, and filters the entry.
func (keep filter) apply(e *entry) (ok bool, err error) {
	if e.name, err = cleanName(e.name); err != nil {
		return false, err
	}
	ok, err = keep(e)
	return ok && err == nil, err
}

// addHardLink copies the file that the link names. It goes where that file went:
// nowhere, if the filter left the file out.
func (t *tree) addHardLink(e entry, keep filter) error {
	original := entry{name: e.target, mode: fs.ModeIrregular}
	if ok, err := keep.apply(&original); !ok {
		return err
	}
	info, err := t.root().Lstat(original.name)
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%w: the hard link %q names %q, which is no file of the archive", ErrUnsafe, e.name, e.target)
	}
	f, err := t.root().Open(original.name)
	if err != nil {
		return err
	}
	defer f.Close()
	e.size, e.body = info.Size(), io.LimitReader(f, info.Size())
	return t.addFiltered(e, keep)
}

// A stream ends with its context or its budget. Until mayEnd is set, the end of
// its reader is an error: archive/tar takes a cut between entries for the end.
type stream struct {
	ctx    context.Context
	r      io.Reader
	left   int64
	mayEnd bool
}

func (s *stream) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	if s.left < 0 {
		return 0, fmt.Errorf("%w: the archive expands to several times the limit", ErrTooLarge)
	}
	n, err := s.r.Read(p)
	s.left -= int64(n)
	if errors.Is(err, io.EOF) && !s.mayEnd {
		if n > 0 {
			return n, nil
		}
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// A tarWriter writes entries with nothing of the host's in them, so that equal
// trees give equal bytes.
type tarWriter struct {
	*tar.Writer
	buffer []byte
	exact  bool // keep every permission bit
}

func newTarWriter(w io.Writer) tarWriter {
	return tarWriter{Writer: tar.NewWriter(w), buffer: make([]byte, bufferSize)}
}

func (w tarWriter) add(e entry) error {
	// The GNU format takes any name, and cuts times to the second as Python's bytecode does.
	h := &tar.Header{Format: tar.FormatGNU, Name: e.name, Mode: int64(e.permissions())}
	if w.exact {
		h.Mode = int64(e.mode.Perm())
	}
	switch e.mode.Type() {
	case fs.ModeDir:
		h.Typeflag, h.Name = tar.TypeDir, e.name+"/"
	case fs.ModeSymlink:
		h.Typeflag, h.Linkname = tar.TypeSymlink, e.target
	default:
		h.Typeflag, h.Size, h.ModTime = tar.TypeReg, e.size, e.modified
	}
	if err := w.WriteHeader(h); err != nil || h.Size == 0 {
		return err
	}
	n, err := io.CopyBuffer(w.Writer, io.LimitReader(e.body, e.size), w.buffer)
	if err == nil && n < e.size {
		return fmt.Errorf("%q changed while it was being read; try again", e.name)
	}
	return err
}
