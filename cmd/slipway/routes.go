package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"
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
	handlers := n.probes()
	for _, s := range n.services {
		maps.Copy(handlers, s.routes)
	}
	return handlers
}

func (n *node) probes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }),
		"GET /readyz":  http.HandlerFunc(n.serveReady),
	}
}

func (n *node) serveReady(w http.ResponseWriter, r *http.Request) {
	if !n.ready(r.Context()) {
		http.Error(w, "NATS does not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (n *node) measureReady() {
	var ready float64
	if n.ready(context.Background()) {
		ready = 1
	}
	n.metrics.Ready.WithLabelValues().Set(ready)
}

// ready reads a record, since a NATS server that has lost its cluster keeps its connections.
func (n *node) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, s := range n.services {
		if !n.buses[s.name].Conn.IsConnected() || s.store.Ping(ctx) != nil {
			return false
		}
	}
	return true
}
