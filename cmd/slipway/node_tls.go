package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"
)

const (
	maxPEM = 1 << 20
	// rereadEvery bounds how often handshakes look at the files.
	rereadEvery = time.Second
)

// certificate is what a pair of files held when they last were a pair.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
	fault   string // the last one logged
}

// tlsConfig returns nil if no TLS was asked for.
func (s *settings) tlsConfig(log *slog.Logger) (*tls.Config, error) {
	switch {
	case s.tlsCert == "" && s.tlsKey == "":
		return nil, nil
	case s.tlsCert == "" || s.tlsKey == "":
		return nil, errors.New("--tls-cert and --tls-key go together; give both, with the same file if it holds both")
	}
	c := &certificate{certFile: s.tlsCert, keyFile: s.tlsKey, log: log}
	if err := c.load(); err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w; give a PEM certificate chain and its unencrypted PEM key", err)
	}
	if end := c.current.Leaf.NotAfter; time.Now().After(end) {
		log.Warn("the TLS certificate has expired; replace its files", "expired", end)
	}
	return &tls.Config{GetCertificate: c.get, MinVersion: tls.VersionTLS12}, nil
}

func (c *certificate) load() error {
	chain, err := readPEM(c.certFile)
	if err != nil {
		return err
	}
	key, err := readPEM(c.keyFile)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err == nil {
		c.current, c.fault = &pair, ""
	}
	return err
}

func readPEM(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPEM+1))
	if len(text) > maxPEM {
		return nil, fmt.Errorf("%s has more than 1 MiB", name)
	}
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), err
}

// get keeps the last good pair while the files are being replaced one by one.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= rereadEvery {
		c.read = time.Now()
		if err := c.load(); err != nil && err.Error() != c.fault {
			c.fault = err.Error()
			c.log.Warn("the TLS files changed and cannot be used; still serving the last certificate", "error", err)
		}
	}
	return c.current, nil
}
