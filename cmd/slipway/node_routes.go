package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// mounted is a service's own mux, and the routes in it, each of which needs a line in the table of permissions.
type mounted struct {
	http.Handler
	patterns []string
}

func (n *node) routes() http.Handler { return muxOf(n.handlers()) }

// muxOf answers under /api/ in the API's error shape, even where the handlers leave the API out.
func muxOf(handlers map[string]http.Handler) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range handlers {
		mux.Handle(pattern, handler)
	}
	if handlers["/api/"] == nil {
		mux.HandleFunc("/api/", serveNoAPI)
	}
	return mux
}

func serveNoAPI(w http.ResponseWriter, _ *http.Request) {
	problem := client.Errorf(client.NotFound, "the API is not served at this address; use the control service's, which is --admin-listen if that is set")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(problem.Code.Status())
	_ = json.NewEncoder(w).Encode(client.Event{Error: problem}) // fails only if the client has left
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
