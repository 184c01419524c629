//go:build linux

package clustertest

import (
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
	return &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", serviceOf(r.In.URL.Path) },
		Transport:     &http.Transport{DialContext: dial, DisableKeepAlives: true},
		FlushInterval: -1,
		// As a balancer of TCP would. The Go SDK connects again after that, but gives up its session on a 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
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
