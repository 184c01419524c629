package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
)

// door is a listener, and what it serves.
type door struct {
	net.Listener
	url    string // on this machine
	routes func() http.Handler
}

// openDoors opens every listener. Those that it has opened are in n.doors even after an error.
func (n *node) openDoors() error {
	secure, err := n.tlsConfig(n.log)
	if err != nil {
		return err
	}
	open := func(flag, listen string, secure *tls.Config, routes func() http.Handler) (url string, err error) {
		d, err := n.bind(flag, listen, n.host == nil || n.host.HasCgroups(), secure)
		if d.routes = routes; err == nil {
			n.doors = append(n.doors, d)
		}
		return d.url, err
	}
	routes := n.routes
	if n.adminListen != "" {
		routes = n.publicRoutes
	}
	if n.listen != "" {
		n.url, err = open("--listen", n.listen, secure, routes)
	}
	n.publicURL = cmp.Or(n.publicURL, n.url)
	if err == nil && n.adminListen != "" {
		n.url, err = open("--admin-listen", n.adminListen, secure, n.routes)
	}
	if err == nil && secure != nil { // the certificate is seldom for a name by which this machine knows itself
		n.url, err = open("--listen", "127.0.0.1:0", nil, n.routes)
	}
	if err == nil && n.metricsListen != "" {
		_, err = open("--metrics-listen", n.metricsListen, secure, n.metricsRoutes)
	}
	return err
}

func (n *node) closeDoors() {
	for _, d := range n.doors {
		d.Close()
	}
}

// publicRoutes leaves out what --admin-listen takes: the API, the metrics and the dashboard.
func (n *node) publicRoutes() http.Handler {
	handlers := n.handlers()
	maps.DeleteFunc(handlers, func(pattern string, _ http.Handler) bool {
		path := pattern[strings.Index(pattern, "/"):]
		return strings.HasPrefix(path, "/api/") || path == "/metrics" || path == "/"
	})
	return muxOf(handlers)
}

func (n *node) metricsRoutes() http.Handler {
	handlers := n.probes()
	handlers["GET /metrics"] = n.metrics.Handler()
	return muxOf(handlers)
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

func (s *settings) bind(flag, listen string, cgroups bool, secure *tls.Config) (door, error) {
	address, err := s.address(flag, listen, cgroups)
	if err != nil {
		return door{}, err
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return door{}, fmt.Errorf("cannot listen on %s: %w; choose another address with %s", listen, errors.Unwrap(err), flag)
	}
	url := localURL(*listener.Addr().(*net.TCPAddr))
	if secure != nil {
		return door{Listener: tls.NewListener(listener, secure), url: "https" + strings.TrimPrefix(url, "http")}, nil
	}
	return door{Listener: listener, url: url}, nil
}

// localURL is how programs on this machine reach a listener.
func localURL(address net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
