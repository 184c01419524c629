package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func (n *node) routes() http.Handler {
	mux := http.NewServeMux()
	for _, s := range n.services {
		for pattern, handler := range s.routes {
			mux.Handle(pattern, handler)
		}
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if slices.ContainsFunc(n.buses, func(b *bus.Bus) bool { return !b.Conn.IsConnected() }) {
			http.Error(w, "not connected to NATS", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func forOperators(records *store.Store, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An empty mirror asks the bucket, which is cheap enough at the rate of scrapes.
		token, err := access.Authenticate(r, records.Tokens.Mirror(nil))
		switch {
		case errors.Is(err, access.ErrUnauthenticated):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this needs the operator's bearer token, which is in client.json", http.StatusUnauthorized)
		case err != nil:
			http.Error(w, "cannot read tokens from NATS", http.StatusServiceUnavailable)
		case !token.Value.Operator:
			http.Error(w, "this token can only call servers; use the operator's, which is in client.json", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
