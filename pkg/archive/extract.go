package archive

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Extract writes an untrusted .tar.gz into dst, which should be empty. With
// stripTop, everything must be in one top folder, which is left out of the paths.
//
// It refuses absolute paths, "..", devices and links that lead out with
// ErrUnsafe, and stops at the first header that would pass the limits.
func Extract(ctx context.Context, r io.Reader, dst *os.Root, l Limits, stripTop bool) error {
	keep := filter(keepAll)
	if stripTop {
		keep = withoutTop()
	}
	t := newTree(dst, l)
	defer t.close()
	if err := t.readTarGz(ctx, r, keep); err != nil {
		return classify(err)
	}
	return t.makeLocalLinks(".")
}

func (t *tree) readTarGz(ctx context.Context, r io.Reader, keep filter) error {
	gz, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	return t.readTar(ctx, gz, keep)
}

func withoutTop() filter {
	var top string
	return func(e *entry) (bool, error) {
		if e.name == "." {
			return false, nil
		}
		first, rest, nested := strings.Cut(e.name, "/")
		if top == "" {
			top = first
		}
		if first != top || !nested && !e.mode.IsDir() {
			return false, fmt.Errorf("%w: %q is outside the archive's top folder", ErrUnsafe, e.name)
		}
		e.name = rest
		return nested, nil
	}
}
