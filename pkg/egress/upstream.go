package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/publicsuffix"
)

const (
	resolvesVariable = "SLIPWAY_PROXY_RESOLVES"
	maxTunnelReply   = 16 << 10
)

// CheckProxy refuses proxy settings that net/http would ignore without a word. It quotes none, as they hold passwords.
func CheckProxy() error {
	settings := httpproxy.FromEnvironment()
	for _, s := range []struct{ name, value string }{{"HTTPS_PROXY", settings.HTTPSProxy}, {"HTTP_PROXY", settings.HTTPProxy}} {
		if s.value == "" {
			continue
		}
		if !strings.Contains(s.value, "://") {
			s.value = "http://" + s.value
		}
		if _, err := endpointOf(s.value); err != nil || !strings.HasPrefix(s.value, "http") {
			return fmt.Errorf("%s must look like http(s)://[USER:PASSWORD@]HOST:PORT; percent-encode any of /?#%% in the password", s.name)
		}
	}
	if _, err := proxyResolves(); err != nil {
		return errors.New(resolvesVariable + " takes true or false")
	}
	return nil
}

// ProxyEnv is the proxy settings, for programs that run on the host's network. A sandbox needs none.
func ProxyEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains([]string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"}, strings.ToUpper(name))
	})
}

func proxyResolves() (bool, error) {
	return strconv.ParseBool(cmp.Or(os.Getenv(resolvesVariable), "false"))
}

// upstreamFor returns the proxy that the environment names for an address, or nil.
func upstreamFor(address string) (*url.URL, error) {
	to := url.URL{Scheme: "https", Host: address}
	if to.Port() == "80" {
		to.Scheme = "http"
	}
	return httpproxy.FromEnvironment().ProxyFunc()(&to)
}

// target is proxyTarget, for a policy with no fence.
func (p Policy) target(ctx context.Context, address string, registries []endpoint) (string, error) {
	host, port, _ := net.SplitHostPort(address)
	return proxyTarget(ctx, address, func(addrs []netip.Addr) error {
		if len(addrs) == 0 && (!p.Public || !hasPublicSuffix(host)) {
			return errDenied
		}
		for _, addr := range addrs {
			if err := p.vet(ctx, net.JoinHostPort(addr.Unmap().String(), port), registries); err != nil {
				return err
			}
		}
		return nil
	})
}

// proxyTarget has an address vetted before a proxy hears of it, and returns what to ask the proxy for: the address that
// was vetted, unless the operator trusts the proxy to look names up. vet is given none if only the proxy can.
func proxyTarget(ctx context.Context, address string, vet func([]netip.Addr) error) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	byName, _ := proxyResolves()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil && !byName {
		return "", fmt.Errorf("%w; if only the proxy can resolve it, set %s=true", err, resolvesVariable)
	}
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	if err := vet(addrs); err != nil {
		return "", err
	}
	if byName {
		return address, nil
	}
	return net.JoinHostPort(addrs[0].Unmap().String(), port), nil
}

// hasPublicSuffix is false for single labels, for .internal and its like, and for odd spellings of an address.
func hasPublicSuffix(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	dot := strings.LastIndexByte(host, '.')
	_, icann := publicsuffix.PublicSuffix("name." + host[dot+1:])
	return dot > 0 && icann && host[dot+1:] != "arpa"
}

// tunnel asks a proxy for a connection.
func tunnel(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	at, err := endpointOf(proxy.String())
	if err != nil {
		return nil, CheckProxy()
	}
	dial := new(net.Dialer).DialContext
	if proxy.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", at.String())
	if err != nil {
		return nil, fmt.Errorf("cannot reach the proxy: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = connect(conn, proxy.User, target)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy %s gave no connection to %s: %w", at, target, err)
	}
	return conn, nil
}

func connect(conn net.Conn, user *url.Userinfo, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", Basic(user.Username(), password))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	in := bufio.NewReader(bytewise{io.LimitReader(conn, maxTunnelReply)})
	reply, err := http.ReadResponse(in, request) //nolint:bodyclose // its body is the tunnel
	if err == nil && reply.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return err
}

// bytewise keeps a buffer from swallowing the greeting of a server that speaks first.
type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }

// Basic is the value of an Authorization header for a user and a password.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
