package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// door is a listener, and what it serves.
type door struct {
	net.Listener
	routes func() http.Handler
}

// openDoors opens every listener. Those that it has opened are in n.doors even after an error.
func (n *node) openDoors() error {
	secure, err := n.tlsConfig(n.log)
	if err != nil {
		return err
	}
	if n.listen != "" {
		routes := n.routes
		if n.adminListen != "" {
			routes = n.publicRoutes
		}
		if n.url, err = n.openDoor("--listen", n.listen, secure, routes); err != nil {
			return err
		}
		n.publicURL = cmp.Or(n.publicURL, n.url)
	}
	if n.adminListen != "" {
		if n.adminURL, err = n.openDoor("--admin-listen", n.adminListen, secure, n.routes); err != nil {
			return err
		}
		n.url = n.adminURL
	}
	if secure != nil { // the certificate is seldom for a name by which this machine knows itself
		if n.url, err = n.openDoor("--listen", "127.0.0.1:0", nil, n.routes); err != nil {
			return err
		}
	}
	if n.metricsListen != "" {
		_, err = n.openDoor("--metrics-listen", n.metricsListen, secure, n.metricsRoutes)
	}
	return err
}

// openDoor listens on a flag's address, and returns its URL on this machine.
func (n *node) openDoor(flag, listen string, secure *tls.Config, routes func() http.Handler) (string, error) {
	address, err := n.address(flag, listen, n.host == nil || n.host.HasCgroups())
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return "", fmt.Errorf("cannot listen on %s: %w; choose another address with %s", listen, errors.Unwrap(err), flag)
	}
	url := localURL(*listener.Addr().(*net.TCPAddr))
	if secure != nil {
		listener = tls.NewListener(listener, secure)
		url = "https" + strings.TrimPrefix(url, "http")
	}
	n.doors = append(n.doors, door{listener, routes})
	return url, nil
}

func (n *node) closeDoors() {
	for _, d := range n.doors {
		d.Close()
	}
}

// address resolves a flag's address. Only a host that can bound what it runs may be reached from other machines.
func (s *settings) address(flag, listen string, cgroups bool) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w; give a host and a port, such as 127.0.0.1:7420", flag, err)
	case address.IP.IsLoopback():
	case s.noSandbox:
		return nil, fmt.Errorf("with --no-sandbox slipway listens only on loopback, which %s is not; drop --no-sandbox, or use %s 127.0.0.1:%d", listen, flag, address.Port)
	case !cgroups:
		return nil, fmt.Errorf("with no writable cgroup slipway listens only on loopback, which %s is not; "+
			"start it under systemd-run --scope -p Delegate=yes (add --user when not root), or use %s 127.0.0.1:%d", listen, flag, address.Port)
	case s.tlsCert == "" && !s.plainHTTP:
		return nil, fmt.Errorf("%s %s would serve other machines unencrypted; give --tls-cert and --tls-key, or --plain-http if a proxy in front does TLS", flag, listen)
	}
	return address, nil
}

// localURL is how programs on this machine reach a listener.
func localURL(address net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
