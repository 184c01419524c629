package bus_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func TestAQueueThatNATSDeniesIsWaitedFor(t *testing.T) {
	b := storetest.New(t).Bus
	if err := b.JS.DeleteConsumer(t.Context(), "jobs", string(deployment.Fetch)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := b.Queue(ctx, deployment.Fetch); !errors.Is(err, bus.ErrUnavailable) || ctx.Err() == nil {
		t.Errorf("gave up with %v", err)
	}
}
