package spawner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// state is what the instance is doing.
func (i *instance) state() deployment.InstanceState {
	switch {
	case i.current != nil && i.current.frozen.Load():
		return deployment.Frozen
	case len(i.processes) > 0:
		return deployment.Running
	case i.want.Stopped || i.want.Removed != nil:
		return deployment.Stopped
	case i.crashes.exhausted(time.Now()):
		return deployment.Crashed
	}
	return deployment.Dormant
}

// report brings the instance's record up to date. The write is off the path of any call.
func (i *instance) report() {
	next := i.record
	next.Variables = i.own.Revision
	if next.State = i.state(); next.State != i.record.State {
		next.Since = time.Now()
	}
	if i.current != nil {
		next.Release = i.current.pointer.Release.Number
	}
	settled := i.starting == nil && (len(i.processes) == 0 || len(i.processes) == 1 && i.current != nil)
	if next.Reason = i.crashes.reason; settled {
		next.Restarts = i.want.Restarts
	}
	purge := settled && i.want.Removed != nil && i.want.Removed.Purge
	if next == i.record && !purge {
		return
	}
	i.record, i.purge, i.unsaved = next, purge, true
	if !i.saving {
		i.saving = true
		i.tasks.Go(i.save)
	}
}

// save writes the latest record, and is the only writer of it.
func (i *instance) save() {
	for {
		i.mu.Lock()
		record, purge, unsaved := i.record, i.purge, i.unsaved
		i.saving, i.unsaved = unsaved, false
		i.mu.Unlock()
		if !unsaved {
			return
		}
		err := i.write(record, purge)
		if err == nil && purge || errors.Is(err, errTaken) {
			i.letGo(i)
			return
		}
		if err != nil {
			i.Log.Warn("could not save an instance", "instance", record.Key(), "error", err)
			i.mu.Lock()
			i.unsaved = i.ctx.Err() == nil
			i.mu.Unlock()
			sleep(i.ctx, time.Second)
		}
	}
}

var errTaken = errors.New("the instance is no longer this node's")

func (i *instance) write(record deployment.Instance, purge bool) error {
	ctx := context.WithoutCancel(i.ctx)
	if purge {
		if err := errors.Join(os.RemoveAll(i.data), os.RemoveAll(i.listsFile())); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(i.data)) // it goes with the last member's data
		return i.Store.Instances.Delete(ctx, record.Key())
	}
	_, err := i.Store.Instances.Update(ctx, record.Key(), func(stored *deployment.Instance) error {
		if stored.Node != record.Node || stored.Epoch != record.Epoch {
			return errTaken
		}
		*stored = record
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return errTaken
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
