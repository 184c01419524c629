package archive

import (
	"context"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// window is how far back zstd looks, and so about the memory that a stream takes.
const window = 1 << 20

// Pack writes a tree as a snapshot or a layer (tar and zstd), and returns the
// sum of its files' sizes. keep chooses the entries, by their path with
// slashes: nil keeps all, and false for a folder skips what it holds.
//
// Equal trees give equal bytes. Run bits, files' times to the second, links and
// empty folders are kept. No link is followed, hard links become files, and
// pipes, sockets and devices are skipped.
func Pack(ctx context.Context, w io.Writer, src *os.Root, keep func(path string, d fs.DirEntry) bool) (size int64, err error) {
	return PackWithin(ctx, w, src, keep, Limits{Bytes: math.MaxInt64, Files: math.MaxInt})
}

// PackWithin is Pack for a tree that untrusted code wrote, where a sparse file
// can be of any size. It returns ErrTooLarge before reading the file that would
// pass the limits, so what it writes can be unpacked within the same limits.
func PackWithin(ctx context.Context, w io.Writer, src *os.Root, keep func(path string, d fs.DirEntry) bool, l Limits) (size int64, err error) {
	return pack(ctx, w, src, walk{keep: keep}, l)
}

// PackExact is PackWithin for a server's data: it keeps every permission bit of files and folders.
func PackExact(ctx context.Context, w io.Writer, src *os.Root, l Limits) (size int64, err error) {
	return pack(ctx, w, src, walk{exact: true}, l)
}

func pack(ctx context.Context, w io.Writer, src *os.Root, through walk, l Limits) (size int64, err error) {
	zw, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(2))
	if err != nil {
		return 0, err
	}
	tw := newTarWriter(zw)
	tw.exact = through.exact
	q := quota{limits: l}
	through.visit = func(e entry) error {
		if err := q.count(e); err != nil {
			return err
		}
		return tw.add(e)
	}
	err = through.folder(ctx, src, ".")
	if err == nil {
		err = tw.Close() // only a whole tree gets the end marker
	}
	if closeErr := zw.Close(); err == nil {
		err = closeErr
	}
	return q.used.Bytes, err
}

// Unpack writes what Pack wrote into dst, readable by any uid, and reads r to
// its end. Layers may be unpacked over one another; a later file wins. Links
// may point anywhere, but nothing is written through one.
func Unpack(ctx context.Context, r io.Reader, dst *os.Root, l Limits) error {
	return unpack(ctx, r, dst, l, keepAll)
}

// UnpackExact is Unpack with the permissions that PackExact kept.
func UnpackExact(ctx context.Context, r io.Reader, dst *os.Root, l Limits) error {
	var unusual []entry
	err := unpack(ctx, r, dst, l, func(e *entry) (bool, error) {
		if e.mode.Type() != fs.ModeSymlink && e.mode.Perm() != e.permissions() {
			unusual = append(unusual, entry{name: strings.Clone(e.name), mode: e.mode.Perm()})
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(unusual) { // a folder may shut out what it holds
		if err := dst.Chmod(e.name, e.mode); err != nil {
			return err
		}
	}
	return nil
}

func unpack(ctx context.Context, r io.Reader, dst *os.Root, l Limits, keep filter) error {
	zr, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxWindow(8*window))
	if err != nil {
		return err
	}
	defer zr.Close()
	t := newTree(dst, l)
	defer t.close()
	if err := t.readTar(ctx, zr, keep); err != nil {
		return classify(err)
	}
	return t.makeLinks()
}
