package main

import (
	"context"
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

var errNoData = errors.New("there is no home folder to keep data in; set SLIPWAY_DATA or --data")

func defaultData() string {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return filepath.Join(dir, "slipway")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "slipway")
	}
	return ""
}
