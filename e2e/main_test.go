//go:build linux

// Package e2e tests the built binary as its users meet it: by the CLI, and by URL with the official SDK's client.
// Only GitHub is a stand-in.
//
// Most tests use the shared platform, and know only its URL and token, so they hold for any way of running the
// services. A test that needs other settings, or the process itself, starts its own with up. With TEST_CLUSTER set,
// both are clusters.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// TestMain sets these before any test runs.
var (
	binary   string
	quickPip string // a folder; see rememberPip
	github   *githubtest.Server
	shared   platform
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "slipway-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "slipway")
	build := exec.Command("go", "build", "-o", binary, "./cmd/slipway")
	build.Dir, build.Env = "..", append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	quickPip = filepath.Join(dir, "pip")
	if err := rememberPip(quickPip); err != nil {
		return err
	}
	if github, err = githubtest.New(); err != nil {
		return err
	}
	defer github.Close()

	p := &process{data: filepath.Join(dir, "data"), env: github.AppEnv()}
	if onCluster() {
		if err := p.becomeCluster(); err != nil {
			return err
		}
	}
	if err := p.start(); err != nil {
		return err
	}
	shared = p.platform
	if m.Run() != 0 {
		err = fmt.Errorf("the shared platform's warnings:\n%s", p.warnings())
	}
	return errors.Join(err, p.stop())
}
