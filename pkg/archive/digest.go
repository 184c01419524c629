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
		bundle := OpenBundle(ctx, path)
		defer bundle.Close()
		err = copyTimeless(sum, bundle)
	case info.Mode().IsRegular():
		err = copyFile(sum, path)
	default:
		err = fmt.Errorf("%s is neither a folder nor an archive; check the path", path)
	}
	return hex.EncodeToString(sum.Sum(nil)), err
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// copyTimeless writes all that a bundle says of its entries but their times.
func copyTimeless(w io.Writer, bundle io.Reader) error {
	gz, err := gzip.NewReader(bundle)
	if err != nil {
		return err
	}
	entries := tar.NewReader(gz)
	for {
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
