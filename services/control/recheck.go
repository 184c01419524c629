package control

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const recheckWorkers = 8

// keepRechecking asks the provider about everyone who has signed in, once in each interval.
func (c *Control) keepRechecking(ctx context.Context) {
	if c.cfg.SignIn == nil {
		return
	}
	interval := c.cfg.SignIn.Interval()
	for range wait.Every(ctx, interval/10) {
		people := c.guard.People()
		if c.members.Sync(ctx) != nil { // a member that is missed would cost a person their sign-in
			continue
		}
		seated := map[string]bool{}
		for _, e := range c.members.All() {
			if e.Value.Removed.IsZero() {
				seated[e.Value.Person] = true
			}
		}
		var group errgroup.Group
		group.SetLimit(recheckWorkers)
		for _, e := range people {
			if time.Since(e.Value.Asked) >= interval*9/10 && ctx.Err() == nil {
				group.Go(func() error {
					return ignore(c.recheck(ctx, e, seated[e.Key]), store.ErrConflict, store.ErrNotFound)
				})
			}
		}
		if err := group.Wait(); err != nil {
			c.cfg.Log.Warn("will ask the identity provider again", "error", err)
		}
	}
}

// recheck goes on through a shutdown, since the provider may honour a refresh token only once.
func (c *Control) recheck(ctx context.Context, e *store.Entry[store.Person], seated bool) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	person, now := e.Value, time.Now()
	switch {
	case !seated:
		return c.store.People.DeleteAt(ctx, e.Key, e.Revision)
	case person.Refresh == nil && (person.Suspended || now.Before(person.Until)):
		return nil
	case person.Refresh == nil:
		return c.keepPerson(ctx, *e, person)
	}
	// No other replica asks until this one has given up, however short the interval is.
	person.Asked = now.Add(writeTimeout)
	if _, err := c.store.People.Swap(ctx, e.Key, person, e.Revision); err != nil {
		return err
	}
	person.Asked = now
	answer, failed := c.cfg.SignIn.Recheck(ctx, e.Key, person)
	err := c.replacePerson(ctx, e.Key, answer, func(known store.Entry[store.Person]) bool {
		return known.Revision != 0 && bytes.Equal(known.Value.Refresh, person.Refresh) // or they have signed in since
	})
	return cmp.Or(failed, err)
}
