package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// upstream is a proxy that connects to nothing: it greets, in the same write as its reply, with the target asked for.
func upstream(t *testing.T, password string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpyaWdodA==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n"+r.Host)
		_ = conn.Close()
	}))
	t.Cleanup(proxy.Close)
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		t.Setenv(name, "http://user:"+password+"@"+proxy.Listener.Addr().String())
	}
	t.Setenv("NO_PROXY", "direct.test")
	t.Setenv("no_proxy", "direct.test")
}

func TestAnAllowedNameIsAskedOfTheProxy(t *testing.T) {
	upstream(t, "right")
	policy := Policy{Registries: []string{"https://Packages.test/npm"}}
	conn, err := policy.DialContext(t.Context(), "tcp", "packages.test:443")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if greeting, _ := io.ReadAll(conn); string(greeting) != "packages.test:443" {
		t.Errorf("got %q", greeting)
	}
	if proxy, _ := upstreamFor("a.direct.test:443"); proxy != nil {
		t.Error("NO_PROXY is ignored")
	}

	upstream(t, "wrong")
	if _, err = policy.DialContext(t.Context(), "tcp", "packages.test:443"); err == nil || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "wrong") {
		t.Errorf("got %v", err)
	}
}

func TestThePolicyDecidesBeforeTheProxyIsAsked(t *testing.T) {
	for _, resolves := range []string{"false", "true"} {
		t.Setenv(resolvesVariable, resolves)
		for _, address := range []string{"127.0.0.1:443", "[::1]:443", "localhost:443"} {
			if target, err := (Policy{Public: true}).target(t.Context(), address, nil); !errors.Is(err, errDenied) {
				t.Errorf("%s: got %q, %v", address, target, err)
			}
		}
	}
	for host, want := range map[string]bool{
		"example.com": true, "a.github.io": true, "example.co.uk.": true,
		"wiki": false, "com": false, "wiki.internal": false, "a.corp": false, "router.home.arpa": false, "0x7f.1": false, "a.localhost": false,
	} {
		if hasPublicSuffix(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

func TestAMalformedProxyIsRefusedWithoutItsPassword(t *testing.T) {
	for value, good := range map[string]bool{
		"proxy.test:3128": true, "https://u:hunter@proxy.test": true,
		"http://u:hunter/2@proxy.test:3128": false, "socks5://u:hunter@proxy.test:1080": false, "http://proxy.test:99999": false,
	} {
		t.Setenv("HTTPS_PROXY", value)
		t.Setenv("https_proxy", value)
		if err := CheckProxy(); (err == nil) != good || err != nil && strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestACredentialGoesOnlyToReadsOfItsRegistry(t *testing.T) {
	registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "moved") {
			http.Redirect(w, r, "/npm/a", http.StatusFound)
			return
		}
		w.Header().Set("Set-Cookie", "session=1")
		fmt.Fprintf(w, "%s %s%s", r.Host, r.Header.Get("Authorization"), r.Header.Get("X-Http-Method-Override"))
	}))
	defer registry.Close()
	var front Front
	credentials := []Credential{{registry.URL + "/npm", "host's"}, {registry.URL + "/npm/", "npm"}, {registry.URL + "/py/simple/", "py"}}
	if err := front.Sign(credentials, registry.Client().Transport, t.Logf); err != nil {
		t.Fatal(err)
	}
	at, _ := endpointOf(registry.URL)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(front.Authority())
	client := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}, DialContext: func(context.Context, string, string) (net.Conn, error) {
		inside, outside := net.Pipe()
		go front.answer(t.Context(), outside, at)
		return inside, nil
	}}
	for request, want := range map[string]string{
		"GET /npm/@acme%2fa": "npm", "GET /npm/auth/-/auth-1.tgz": "npm", "GET /py/simple/a/": "py", "GET /py/files/a.whl": "py",
		"GET /admin": "", "GET /npm-other/a": "", "GET /npm/../admin": "", "GET /npm/%2e%2e/admin": "", "GET /npm/..;/admin": "",
		"GET /npm/%252e%252e/admin": "", "GET /npm/-/npm/v1/tokens": "", "GET /npm/auth/acme": "",
		"PUT /npm/a": "405", "POST /npm/a": "405", "DELETE /npm/a": "405", "GET /npm/moved": "302",
	} {
		method, path, _ := strings.Cut(request, " ")
		u, _ := url.Parse(registry.URL + path)
		reply, err := client.RoundTrip(&http.Request{Method: method, URL: u, Host: "elsewhere.test", Header: http.Header{"X-Http-Method-Override": {"DELETE"}}})
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		got := strings.TrimPrefix(string(body), at.String()+" ")
		if reply.StatusCode != http.StatusOK {
			got = fmt.Sprint(reply.StatusCode)
		}
		if got != want || reply.Header.Get("Set-Cookie") != "" {
			t.Errorf("%s: got %q and %v, want %q", request, got, reply.Header, want)
		}
	}
}

func TestCertificatesAreReadAsPeopleSaveThem(t *testing.T) {
	var front Front
	if err := front.Handle("https://a.test", nil); err != nil {
		t.Fatal(err)
	}
	want := string(front.Authority())
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))
	for name, text := range map[string]string{
		"from Windows": "\uFEFF" + strings.ReplaceAll(want, "\n", "\r\n"), "DER": string(front.authority.Leaf.Raw),
		"twice, with a key and a comment": "# ours\n" + want + key + strings.TrimSpace(want),
	} {
		file := filepath.Join(t.TempDir(), "ca")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := string(Certificates(file, file+".missing")); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
