package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockFile = "slipway.lock"

// claimData makes the data folder private, and holds it against a second platform until the lock is closed.
func claimData(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := prepareData(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	// A platform that was just killed takes a moment to let go.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another slipway is using %s; stop it, or choose another folder with --data", dir)
	}
	return lock, err
}

func prepareData(dir string) error {
	if dir == "" {
		return errNoData
	}
	if err := makePrivate(dir, filepath.Join(dir, lockFile)); err != nil {
		return fmt.Errorf("cannot keep data in %s: %w; choose another folder with --data", dir, err)
	}
	return nil
}

// readJSON reads a file that a user may have edited. If it is spoilt, the error says what it should be.
func readJSON(name string, value any, should string) error {
	text, err := os.ReadFile(name)
	if err == nil && json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), value) != nil {
		err = fmt.Errorf("%s is not %s", name, should)
	}
	return err
}

func writeJSON(name string, value any) error {
	return writeWhole(name, func(file *os.File) (string, error) { return name, console{file}.document(value) })
}

// writeWhole replaces a private file whole, so that no command reads half of it. write has the last word on its name.
func writeWhole(name string, write func(*os.File) (string, error)) error {
	file, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".part-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if name, err = write(file); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	_ = folder.Sync() // Windows cannot sync a folder
	return folder.Close()
}

// makePrivate changes the mode of no folder that others may rely on, such as /tmp.
func makePrivate(dir, marker string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || info.Mode().Perm() == 0o700 {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(marker); err != nil && len(entries) > 0 {
		return errors.New("it holds other files and its mode is not 0700")
	}
	return os.Chmod(dir, 0o700)
}
