package archive

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// Digest identifies what uploading a folder or an archive would send. A folder's does not depend on its
// place or its files' times, so every checkout of a commit has the same.
func Digest(ctx context.Context, path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	switch {
	case info.IsDir():
		r, w := io.Pipe()
		defer r.Close()
		go func() {
			_, err := Bundle(ctx, w, path)
			w.CloseWithError(err)
		}()
		err = copyTimeless(sum, r)
	case info.Mode().IsRegular():
		var file *os.File
		if file, err = os.Open(path); err == nil {
			defer file.Close()
			_, err = io.Copy(sum, file)
		}
	default:
		err = fmt.Errorf("%s is neither a folder nor an archive; check the path", path)
	}
	return hex.EncodeToString(sum.Sum(nil)), err
}

func copyTimeless(w io.Writer, bundle io.Reader) error {
	gz, err := gzip.NewReader(bundle)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(gz); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		fmt.Fprintf(w, "%q %q %t %d\n", h.Name, h.Linkname, h.Mode&0o100 != 0, h.Size)
		if _, err := io.Copy(w, entries); err != nil {
			return err
		}
	}
}
