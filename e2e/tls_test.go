//go:build linux

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// certify writes a new certificate and its key to one file, and returns a client that trusts only that.
func certify(t *testing.T, file string) *http.Client {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"mcp.example.com"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	chain, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	check(t, os.WriteFile(file, append([]byte("\uFEFF"+string(chain)), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "mcp.example.com"}}}
}

// spareAddress is on a loopback address of its own, where no other test takes a port meanwhile.
func spareAddress(t *testing.T, host string) string {
	listener, err := net.Listen("tcp", host+":0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestTLSOnThreeListenersFollowsItsFiles(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "both.pem")
	client := certify(t, file)
	public, admin, metrics := spareAddress(t, "127.0.6.1"), spareAddress(t, "127.0.6.2"), spareAddress(t, "127.0.6.3")
	p := upAlone(t, "--tls-cert="+file, "--tls-key="+file, "--listen="+public, "--admin-listen="+admin, "--metrics-listen="+metrics)
	status := func(address string) int {
		response, err := client.Get("https://" + address)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	contains(t, p.run(t, "connect", "--json"), "https://"+public+"/t/default/mcp")
	for address, want := range map[string]int{
		public + "/healthz": 200, public + "/t/default/mcp": 401, public + "/api/v1/me": 404, public + "/metrics": 404,
		admin + "/api/v1/me": 401, admin + "/metrics": 401, metrics + "/metrics": 200, metrics + "/api/v1/me": 404,
	} {
		if got := status(address); got != want {
			t.Errorf("%s gave %d, want %d", address, got, want)
		}
	}
	check(t, os.WriteFile(file, []byte("half written"), 0o600))
	eventually(t, "a warning", func() bool {
		equal(t, status(public+"/healthz"), 200)
		return strings.Contains(p.log(), "still serving the last certificate")
	})
	client = certify(t, file)
	eventually(t, "the new certificate", func() bool { return status(public+"/healthz") == 200 })
}
