package egress

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"slices"
)

// MaxCertificates bounds a file of certificates.
const MaxCertificates = 4 << 20

// Certificates returns those in the files, each once, as PEM. Keys and other text are left out, as are files that cannot be read.
func Certificates(files ...string) []byte {
	var all bytes.Buffer
	seen := map[string]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(files))) {
		file, err := os.Open(name)
		if err != nil {
			continue
		}
		text, _ := io.ReadAll(io.LimitReader(file, MaxCertificates))
		_ = file.Close()
		add := func(der []byte) {
			if _, err := x509.ParseCertificate(der); err == nil && !seen[string(der)] {
				seen[string(der)] = true
				_ = pem.Encode(&all, &pem.Block{Type: "CERTIFICATE", Bytes: der})
			}
		}
		add(text) // as Windows exports one
		text = bytes.ReplaceAll(text, []byte("\uFEFF"), nil)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			add(block.Bytes)
		}
	}
	return all.Bytes()
}

// Roots lists the files that may hold the authorities that the host trusts.
func Roots() []string {
	return []string{
		os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
}

// TrustEnv points Node, Python, uv, pip, Go, git and curl at a bundle. Most take it in place of the system's roots, so
// it must hold those too.
func TrustEnv(bundle string) (env []string) {
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"} {
		env = append(env, name+"="+bundle)
	}
	return env
}
