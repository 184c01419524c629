package control

import (
	"context"
	"time"
)

// Reconcile runs one pass as if it were the given time.
func (c *Control) Reconcile(ctx context.Context, now time.Time) error { return c.reconcile(ctx, now) }

// Routes lists the API's routes as "METHOD path".
func (c *Control) Routes() (routes []string) {
	for _, r := range c.routes() {
		routes = append(routes, r.method+" "+routePrefix+r.path)
	}
	return routes
}
