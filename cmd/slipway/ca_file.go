package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

// trustedRoots is the bundle that trustAuthority made, if it made one.
func trustedRoots() string {
	if path := os.Getenv("SSL_CERT_FILE"); filepath.Dir(path) == toolchain.DefaultDir() {
		return path
	}
	return ""
}

// trustAuthority has this process, and the host's programs that it runs, trust the certificates in a file beside the
// system's. It must come before the first TLS connection, at which Go reads its roots.
func trustAuthority(file string) error {
	if file == "" {
		return nil
	}
	if _, err := os.Stat(file); err != nil {
		return fmt.Errorf("--ca-file (SLIPWAY_CA_FILE): %w", err)
	}
	if len(egress.Certificates(file)) == 0 {
		return fmt.Errorf("--ca-file (SLIPWAY_CA_FILE): no certificate can be read from %s; "+
			"give a readable PEM or DER file of at most %d MB", file, egress.MaxCertificates>>20)
	}
	sources := append(egress.Roots(), file, os.Getenv("NODE_EXTRA_CA_CERTS"), os.Getenv("PIP_CERT"), os.Getenv("REQUESTS_CA_BUNDLE"))
	bundle, err := keepBundle(egress.Certificates(sources...))
	if err != nil {
		return fmt.Errorf("cannot join --ca-file with the system's roots: %w", err)
	}
	for _, variable := range egress.TrustEnv(bundle) {
		name, value, _ := strings.Cut(variable, "=")
		if name != "PIP_CERT" { // it would hide the cert in pip.conf, which the toolchain joins with the bundle
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}

// keepBundle names the file for its content, so that processes with different settings can share the folder.
func keepBundle(text []byte) (string, error) {
	dir := toolchain.DefaultDir()
	if dir == "" {
		return "", errors.New("there is no folder to keep it in; set HOME or XDG_CACHE_HOME")
	}
	path := filepath.Join(dir, fmt.Sprintf("roots-%.8x.pem", sha256.Sum256(text)))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(dir, "fetch-")
	if err != nil {
		return "", err
	}
	_, err = f.Write(text)
	if err := errors.Join(err, f.Chmod(0o644), f.Sync(), f.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(f.Name(), path)
}
