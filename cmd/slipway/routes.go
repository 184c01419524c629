package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// mounted is a service's own mux, and the routes in it, each of which needs a line in the table of permissions.
type mounted struct {
	http.Handler
	patterns []string
}

func (n *node) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range n.handlers() {
		mux.Handle(pattern, handler)
	}
	return mux
}

func (n *node) handlers() map[string]http.Handler {
	handlers := map[string]http.Handler{
		"GET /healthz": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }),
		"GET /readyz":  http.HandlerFunc(n.serveReady),
	}
	for _, s := range n.services {
		maps.Copy(handlers, s.routes)
	}
	return handlers
}

func (n *node) serveReady(w http.ResponseWriter, _ *http.Request) {
	if slices.ContainsFunc(n.buses, func(b *bus.Bus) bool { return !b.Conn.IsConnected() }) {
		http.Error(w, "not connected to NATS", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
