package control

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// takeSlot admits one deploy for each caller, and so many in all, across replicas. It never waits.
func (c *Control) takeSlot(ctx context.Context, caller Caller) (release func(), err error) {
	releaseCaller, err := c.lease(ctx, "caller."+caller.Token.ID)
	if errors.Is(err, store.ErrConflict) {
		return nil, client.Errorf(client.Limited, "this token has a deploy under way, and may have only one; call again when it has ended")
	} else if err != nil {
		return nil, err
	}
	for slot := range c.cfg.Agents.MaxConcurrent {
		releaseSlot, err := c.lease(ctx, "slot."+strconv.Itoa(slot))
		if err == nil {
			return func() { releaseSlot(); releaseCaller() }, nil
		} else if !errors.Is(err, store.ErrConflict) {
			releaseCaller()
			return nil, err
		}
	}
	releaseCaller()
	return nil, client.Errorf(client.Limited,
		"agents' deploys are at their limit of %d at once; call again shortly, with the same upload", c.cfg.Agents.MaxConcurrent)
}

// lease holds a key until release. If this process dies, the key expires.
func (c *Control) lease(ctx context.Context, key string) (release func(), err error) {
	ctx = context.WithoutCancel(ctx) // a write that is cut short may still land
	revision, err := c.store.Slots.Swap(ctx, key, struct{}{}, 0)
	if err != nil {
		return nil, err
	}
	held, end := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for range wait.Every(held, store.SlotTTL/5) {
			if renewed, err := c.store.Slots.Swap(ctx, key, struct{}{}, revision); err == nil {
				revision = renewed
			}
		}
	})
	return func() {
		end()
		renewing.Wait()
		_ = c.store.Slots.DeleteAt(ctx, key, revision) // or it expires
	}, nil
}
