package spawner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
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
	if i.record.Node == "" { // it was handed over
		return
	}
	next := i.record
	next.Variables = i.own.Revision
	next.State = i.state()
	if next.State != i.record.State {
		next.Since = time.Now()
	}
	if i.current != nil {
		next.Release = i.current.pointer.Release.Number
	}
	next.Reason = i.crashes.reason
	settled := i.starting == nil && (len(i.processes) == 0 || len(i.processes) == 1 && i.current != nil)
	if settled {
		next.Restarts = i.want.Restarts
	}
	next.Awake = len(i.processes) > 0 || i.starting != nil && next.Awake
	if asleep := len(i.processes) == 0 && i.starting == nil; !next.Data || asleep {
		next.Data = !isEmpty(i.data) || i.checkData(next) != nil
	}
	purge := settled && i.want.Removed != nil && i.want.Removed.Purge
	if next == i.record && !purge {
		return
	}
	i.record, i.purge = next, purge
	i.dataRecorded = i.dataRecorded && next.Data
	i.queue()
}

// write is a coming write of an instance's record.
type write struct {
	done chan struct{}
	err  error
}

// queue has the record written as it then is.
func (i *instance) queue() *write {
	if i.unsaved == nil {
		i.unsaved = &write{done: make(chan struct{})}
	}
	if !i.saving {
		i.saving = true
		i.tasks.Go(i.save)
	}
	return i.unsaved
}

// commit changes the record, and returns once that is stored.
func (i *instance) commit(ctx context.Context, change func(*deployment.Instance)) error {
	i.mu.Lock()
	if i.record.Node == "" || i.ctx.Err() != nil && len(i.processes) == 0 && !i.saving { // it has been let go
		defer i.mu.Unlock()
		if i.dataRecorded && ctx.Err() == nil {
			return nil
		}
		return errTaken
	}
	change(&i.record)
	w := i.queue()
	i.mu.Unlock()
	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// recordData returns once the stored record knows of whatever is in /data. No response leaves before that, so an
// instance that a caller has seen write is never started elsewhere.
func (i *instance) recordData(ctx context.Context) error {
	i.mu.Lock()
	recorded := i.dataRecorded
	i.mu.Unlock()
	if recorded || i.dataIsEmpty() {
		return nil
	}
	return i.commit(ctx, func(record *deployment.Instance) { record.Data = true })
}

// save writes the latest record, and is the only writer of it.
func (i *instance) save() {
	for {
		i.mu.Lock()
		w := i.unsaved
		i.unsaved = nil
		i.saving = w != nil
		i.mu.Unlock()
		if w == nil {
			return
		}
		w.err = i.saveOnce()
		for w.err != nil && i.ctx.Err() == nil {
			i.Log.Warn("could not save an instance", "instance", i.key(), "error", w.err)
			wait.For(i.ctx, time.Second)
			w.err = i.saveOnce()
		}
		close(w.done)
	}
}

var errTaken = errors.New("the instance is no longer this node's")

func (i *instance) saveOnce() error {
	i.mu.Lock()
	record, purge := i.record, i.purge
	i.mu.Unlock()
	err := i.write(record, purge)
	givenUp := err == nil && (purge || record.Node == "")
	if givenUp || errors.Is(err, errTaken) {
		i.cancel()
		i.Spawner.tasks.Go(i.lose)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.dataRecorded = i.record.Data && (i.dataRecorded || err == nil && record.Data)
	return err
}

func (i *instance) write(record deployment.Instance, purge bool) error {
	ctx := i.term.ctx
	if !i.term.holds() {
		return context.Canceled
	}
	if purge {
		if err := errors.Join(os.RemoveAll(i.data), os.RemoveAll(i.listsFile())); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(i.data)) // it goes with the last member's data
		return i.Store.Instances.Delete(ctx, record.Key())
	}
	_, err := i.Store.Instances.Update(ctx, record.Key(), func(stored *deployment.Instance) error {
		if stored.Node != i.node || stored.Epoch != i.epoch {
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
