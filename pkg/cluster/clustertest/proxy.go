//go:build linux

package clustertest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
)

// listen starts the proxy, at the address that it had before if there was one.
func (c *Cluster) listen() error {
	if c.front != nil {
		return nil
	}
	listener, err := net.Listen("tcp", cmp.Or(strings.TrimPrefix(c.URL, "http://"), "127.0.0.1:0"))
	if err != nil {
		return err
	}
	front := &http.Server{Handler: c.proxy(), ReadHeaderTimeout: patience}
	c.URL, c.front = "http://"+listener.Addr().String(), front
	go func() { _ = front.Serve(listener) }() // it ends when it is closed
	return nil
}

// proxy gives each request to the next replica of its service that takes a connection, as a load balancer would.
func (c *Cluster) proxy() http.Handler {
	var turn atomic.Int64
	dial := func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		replicas, first := c.Of(strings.TrimSuffix(address, ":80")), int(turn.Add(1))
		err = errors.New("no replica")
		for i := 0; i < len(replicas) && err != nil; i++ {
			conn, err = new(net.Dialer).DialContext(ctx, network, replicas[(first+i)%len(replicas)].Address)
		}
		return conn, err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", serviceOf(r.In.URL.Path) },
		Transport:     &http.Transport{DialContext: dial, DisableKeepAlives: true},
		FlushInterval: -1,
		// As a balancer of TCP would. The Go SDK connects again after that, but gives up its session on a 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Read first, or a reply that begins at once closes the body under the proxy, which then cuts the reply off.
		if serviceOf(r.URL.Path) == "gateway" && r.ContentLength > 0 && r.ContentLength <= 1<<20 {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		proxy.ServeHTTP(w, r)
	})
}

func serviceOf(path string) string {
	switch {
	case strings.HasPrefix(path, "/t/"), strings.HasPrefix(path, "/.well-known/oauth-protected-resource/"):
		return "gateway"
	case strings.HasPrefix(path, "/webhooks/"):
		return "webhook"
	}
	return "control"
}
