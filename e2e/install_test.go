//go:build linux

package e2e

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// output runs a program that must succeed, and returns its stdout.
func output(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = environment(env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, stdout, &stderr)
	}
	return string(stdout)
}

// npmPackage returns the node_modules that holds a pinned package.
func npmPackage(t *testing.T, pinned string) string {
	t.Helper()
	return filepath.Join(installed(t, pinned, func(dir string) {
		output(t, nil, "npm", "install", "--prefix", dir, "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", pinned)
	}), "node_modules")
}

// pipPackage returns the PYTHONPATH that holds a pinned package.
func pipPackage(t *testing.T, pinned string) string {
	t.Helper()
	python := strings.TrimSpace(output(t, nil, "python3", "--version"))
	return installed(t, pinned+" "+python, func(dir string) {
		output(t, nil, "python3", "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--target", dir, pinned)
	})
}

// installed returns a folder in the user's cache, which is filled once.
func installed(t *testing.T, key string, install func(dir string)) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	check(t, err)
	dir := filepath.Join(cache, "slipway-e2e", url.QueryEscape(strings.NewReplacer("/", "-", "@", "-", "=", "-").Replace(key)))
	check(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	lock, err := os.Create(dir + ".lock")
	check(t, err)
	defer lock.Close()
	check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	if _, err := os.Stat(dir); err != nil {
		check(t, errors.Join(os.RemoveAll(dir+".partial"), os.Mkdir(dir+".partial", 0o755)))
		install(dir + ".partial")
		check(t, os.Rename(dir+".partial", dir))
	}
	return dir
}
