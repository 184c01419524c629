package control

import (
	"context"
	"time"
)

// Reconcile runs one pass as if it were the given time.
func (c *Control) Reconcile(ctx context.Context, now time.Time) error { return c.reconcile(ctx, now) }

// Sweep runs one sweep as if it were the given time.
func (c *Control) Sweep(ctx context.Context, now time.Time) error { return c.sweep(ctx, now) }
