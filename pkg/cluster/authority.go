package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const year = 365 * 24 * time.Hour

// authority signs certificates.
type authority struct{ tls.Certificate }

// openAuthority reads an authority from a folder, or makes it there.
func openAuthority(folder, name string) (authority, error) {
	file := filepath.Join(folder, name+".pem")
	text, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		text, err = authority{}.sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: "slipway " + name}, NotAfter: time.Now().Add(30 * year),
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		})
		if err == nil {
			err = write(folder, map[string][]byte{filepath.Base(file): text})
		}
	}
	if err != nil {
		return authority{}, err
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		err = fmt.Errorf("%s: %w; put back the file that slipway cluster init made", file, err)
	}
	return authority{pair}, err
}

func (a authority) public() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Leaf.Raw})
}

// issue returns a new certificate and its key, as PEM.
func (a authority) issue(name string, hosts []string, uses ...x509.ExtKeyUsage) ([]byte, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(10 * year), KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.sign(template)
}

// sign gives a template a new key. The zero authority has that key sign for itself.
func (a authority) sign(template *x509.Certificate) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if a.Leaf == nil {
		a.Leaf, a.PrivateKey = template, key
	}
	template.NotBefore = time.Now().Add(-24 * time.Hour) // for clocks that are behind
	public, err := x509.CreateCertificate(rand.Reader, template, a.Leaf, key.Public(), a.PrivateKey)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	), err
}
