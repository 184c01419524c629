// Package cluster makes what the machines of a cluster need: each NATS server's configuration, and each service's
// credential and key. All of it lies in one folder, of which a machine is given only its own subfolders.
package cluster

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	clientPort, routePort = "4222", "6222"

	// ownFile holds a certificate with its key. The other two hold an authority's certificate.
	ownFile, serversFile, servicesFile = "nats.pem", "servers-ca.pem", "services-ca.pem"
)

// KeyFile names the key that the replicas of a service share, if it has one.
func KeyFile(service bus.Service) string {
	return map[bus.Service]string{bus.Control: "sign-ins.key", bus.Builder: "registries.key", bus.Spawner: "secrets.key"}[service]
}

// Init fills a folder for NATS servers on some hosts, and returns their URLs. On a folder that it has filled before
// it renews the certificates and configurations, and keeps every key.
func Init(dir string, hosts []string) (urls []string, err error) {
	// There are two, or a service's certificate would also let it join the cluster as a server.
	servers, err := openAuthority(filepath.Join(dir, "authority"), "servers")
	if err != nil {
		return nil, err
	}
	services, err := openAuthority(filepath.Join(dir, "authority"), "services")
	if err != nil {
		return nil, err
	}
	for _, service := range bus.Services() {
		folder := filepath.Join(dir, string(service))
		own, failed := services.issue(string(service), nil, x509.ExtKeyUsageClientAuth)
		err = errors.Join(err, failed, write(folder, map[string][]byte{ownFile: own, serversFile: servers.public()}))
		if key := KeyFile(service); key != "" {
			err = errors.Join(err, access.EnsureKeyFile(filepath.Join(folder, key)))
		}
	}
	for i, host := range hosts {
		name := fmt.Sprintf("nats-%d", i+1)
		own, failed := servers.issue(name, []string{host}, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
		config, invalid := configuration(name, host, hosts)
		err = errors.Join(err, failed, invalid, write(filepath.Join(dir, name), map[string][]byte{
			ownFile: own, serversFile: servers.public(), servicesFile: services.public(), "nats.conf": config,
		}))
		urls = append(urls, "tls://"+net.JoinHostPort(host, clientPort))
	}
	return urls, err
}

// configuration is JSON, which nats-server reads too. Its paths are relative to its folder.
func configuration(name, host string, hosts []string) ([]byte, error) {
	type object = map[string]any
	var users []object
	for _, service := range bus.Services() {
		users = append(users, object{"user": "CN=" + service, "permissions": store.Grant(service)})
	}
	var routes []string
	for _, other := range hosts {
		routes = append(routes, "tls://"+net.JoinHostPort(other, routePort))
	}
	listen := "0.0.0.0"
	if address, err := netip.ParseAddr(host); err == nil {
		listen = address.String()
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(object{
		"server_name":      name,
		"listen":           net.JoinHostPort(listen, clientPort),
		"client_advertise": net.JoinHostPort(host, clientPort),
		"max_pending":      bus.ServerBuffer,
		"ping_interval":    pingEvery.String(),
		"jetstream":        object{"store_dir": "data", "sync_interval": "always", "max_buffered_size": bus.ServerBuffer},
		"tls":              object{"cert_file": ownFile, "key_file": ownFile, "ca_file": servicesFile, "verify_and_map": true, "timeout": 10},
		"authorization":    object{"users": users, "timeout": 10},
		"cluster": object{
			"name": "slipway", "listen": net.JoinHostPort(listen, routePort), "advertise": net.JoinHostPort(host, routePort), "routes": routes,
			"tls": object{"cert_file": ownFile, "key_file": ownFile, "ca_file": serversFile, "timeout": 10},
		},
	})
	return []byte(text.String()), err
}

func write(folder string, files map[string][]byte) error {
	err := os.MkdirAll(folder, 0o700)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	return err
}

// pingEvery has each end give up on the other within three times that, once it hangs or is cut off.
const pingEvery = 3 * time.Second

// Connect dials a cluster as a service. With no folder of credentials, the URLs alone say how to sign in.
func Connect(urls, dir string, service bus.Service) (*bus.Bus, error) {
	options := []nats.Option{nats.PingInterval(pingEvery), nats.Timeout(5 * time.Second)}
	if dir != "" {
		own := filepath.Join(dir, string(service), ownFile)
		if _, err := os.Stat(own); err != nil {
			return nil, fmt.Errorf("there is no credential for %s: %w; copy its folder here from where slipway cluster init made it", service, err)
		}
		options = append(options, nats.ClientCert(own, own), nats.RootCAs(filepath.Join(dir, string(service), serversFile)))
	}
	return bus.Connect(urls, service, options...)
}
