package wait_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-mcp/slipway/pkg/wait"
)

func TestWaitingEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if !wait.For(ctx, 3*time.Second) {
			t.Error("the context did not outlast a short wait")
		}
		var ticks []time.Duration
		for now := range wait.Every(ctx, 3*time.Second) {
			ticks = append(ticks, now.Sub(began))
		}
		if !slices.Equal(ticks, []time.Duration{6 * time.Second, 9 * time.Second}) || wait.For(ctx, time.Hour) || time.Since(began) != 10*time.Second {
			t.Errorf("ticked at %v, and ended after %v", ticks, time.Since(began))
		}
	})
}
