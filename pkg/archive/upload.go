package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
)

// An Upload is a user's archive, extracted.
type Upload struct {
	// Top is the folder of the destination that holds the source: the archive's
	// only top folder, or ".".
	Top string
	// Dropped lists the .env files and registry tokens that were left out.
	Dropped []string
}

// ExtractUpload is Extract for an archive as people make them: a .tar.gz, a .tar
// or a .zip, told apart by content, with or without a top folder. It leaves out
// .git, node_modules, .venv, macOS's extra files, .env files and registry tokens.
func ExtractUpload(ctx context.Context, r io.Reader, dst *os.Root, l Limits) (Upload, error) {
	t := newTree(dst, l)
	defer t.close()
	var s screen
	var top string
	keep := func(e *entry) (bool, error) {
		if e.name == "." || !s.admits(e.name, e.mode.IsDir()) {
			return false, nil
		}
		first, _, nested := strings.Cut(e.name, "/")
		if (top == "" || top == first) && (nested || e.mode.IsDir()) {
			top = first
		} else {
			top = "."
		}
		return true, s.scrub(e)
	}
	if err := t.readAny(ctx, r, keep); err != nil {
		return Upload{}, classify(err)
	}
	if top == "" {
		top = "."
	}
	return Upload{Top: top, Dropped: s.report(top)}, t.makeLocalLinks(top)
}

func (t *tree) readAny(ctx context.Context, r io.Reader, keep filter) error {
	br := bufio.NewReaderSize(r, 64<<10)
	head, err := br.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return t.readTarGz(ctx, br, keep)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return t.readZip(ctx, br, keep)
	case len(head) == 512 && string(head[257:262]) == "ustar":
		return t.readTar(ctx, br, keep)
	}
	return fmt.Errorf("%w: it is neither a .tar.gz, a .tar nor a .zip", ErrCorrupt)
}

// readZip goes through a temporary file, since a zip's index is at its end.
func (t *tree) readZip(ctx context.Context, r io.Reader, keep filter) error {
	f, err := os.CreateTemp("", "slipway-*.zip")
	if err != nil {
		return err
	}
	// Where an open file can lose its name, not even a crash leaves this one behind.
	if os.Remove(f.Name()) != nil {
		defer os.Remove(f.Name())
	}
	defer f.Close()
	size, err := io.Copy(f, &stream{ctx: ctx, r: r, left: t.quota.limits.streamBytes(), mayEnd: true})
	if err != nil {
		return err
	}
	zr, err := zip.NewReader(f, size)
	if errors.Is(err, zip.ErrFormat) {
		return ErrTruncated // it begins as a zip, and has no index
	}
	if err != nil {
		return err
	}
	for _, file := range zr.File {
		if err := t.addZipFile(ctx, file, keep); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) addZipFile(ctx context.Context, file *zip.File, keep filter) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Windows' own zip tools write backslashes.
	e := entry{name: strings.ReplaceAll(file.Name, `\`, "/"), mode: file.Mode(), modified: file.Modified}
	if strings.HasSuffix(e.name, "/") || e.mode.IsDir() {
		e.mode = fs.ModeDir
		return t.addFiltered(e, keep)
	}
	if encrypted := file.Flags&1 != 0; encrypted {
		return fmt.Errorf("%w: the zip has a password", ErrCorrupt)
	}
	body, err := file.Open() // it fails if the file is longer than it claims
	if err != nil {
		return err
	}
	defer body.Close()
	if e.mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(body, maxPath+1))
		if err != nil {
			return err
		}
		e.target = string(target)
	} else {
		e.size, e.body = int64(min(file.UncompressedSize64, math.MaxInt64)), body
	}
	return t.addFiltered(e, keep)
}
