package egress

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

// Front answers a sandbox's HTTP requests to some origins in their place, from outside the sandbox. For HTTPS it is
// a certificate authority, whose key is never written down.
type Front struct {
	authority tls.Certificate
	origins   map[endpoint]origin
}

type origin struct {
	handler http.Handler
	tls     *tls.Config // nil for plain HTTP
}

// Handle has a handler answer for the scheme, host and port of a URL. Call it before any sandbox starts.
func (f *Front) Handle(url string, handler http.Handler) error {
	at, err := endpointOf(url)
	if err != nil {
		return err
	}
	o := origin{handler: handler}
	if strings.HasPrefix(strings.ToLower(url), "https:") {
		certificate, err := f.certify(at.host)
		if err != nil {
			return err
		}
		o.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if f.origins == nil {
		f.origins = map[endpoint]origin{}
	}
	f.origins[at] = o
	return nil
}

// Authority is the certificate that the sandbox must trust, in PEM, or nil if no origin is HTTPS.
func (f *Front) Authority() []byte {
	if f.authority.Leaf == nil {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.authority.Leaf.Raw})
}

func (f *Front) certify(host string) (_ tls.Certificate, err error) {
	if f.authority.Leaf == nil {
		root := &x509.Certificate{Subject: pkix.Name{CommonName: "slipway build"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}
		if f.authority, err = issue(root, tls.Certificate{}); err != nil {
			return tls.Certificate{}, err
		}
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "registry"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
	} else {
		leaf.DNSNames = []string{host}
	}
	return issue(leaf, f.authority)
}

// issue signs a certificate for a new key; with that key, if there is no issuer.
func issue(template *x509.Certificate, issuer tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer.Leaf == nil {
		issuer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// answer serves a connection to its end, if it is to one of the origins.
func (f *Front) answer(ctx context.Context, conn net.Conn, to endpoint) bool {
	if f == nil {
		return false
	}
	o, ok := f.origins[to]
	if !ok {
		return false
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	listener := single{conn.LocalAddr(), make(chan net.Conn, 1)}
	if o.tls != nil {
		listener.conns <- tls.Server(conn, o.tls)
	} else {
		listener.conns <- conn
	}
	server := http.Server{
		Handler: o.handler, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(listener.conns)
			}
		},
	}
	_ = server.Serve(listener) // it ends with the connection
	return true
}

// single is a listener for a connection that has been accepted already.
type single struct {
	addr  net.Addr
	conns chan net.Conn
}

func (s single) Addr() net.Addr { return s.addr }
func (s single) Close() error   { return nil }

func (s single) Accept() (net.Conn, error) {
	if conn, ok := <-s.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
