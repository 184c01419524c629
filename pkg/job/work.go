package job

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const checkEvery = 500 * time.Millisecond

// Work does jobs of one kind, so many at once, until ctx ends. Jobs under way are then handed back.
func (p Platform) Work(ctx context.Context, kind deployment.Job, workers int, handle Handler) error {
	queue, err := p.Bus.Queue(ctx, kind)
	if err != nil && ctx.Err() == nil {
		return err
	}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for ctx.Err() == nil {
				p.take(ctx, queue, kind, handle)
			}
		})
	}
	wg.Wait()
	return nil
}

// take asks for one message only, since a message that waits here has its ack timer running.
func (p Platform) take(ctx context.Context, queue jetstream.Consumer, kind deployment.Job, handle Handler) {
	msg, err := queue.Next(jetstream.FetchContext(ctx))
	if err == nil {
		err = answer(msg, p.do(ctx, msg, kind, handle))
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, nats.ErrTimeout) {
		return
	}
	p.Log.Warn("will try the queue again", "job", kind, "error", err)
	wait.For(ctx, time.Second)
}

// answer tells the queue how a job ended.
func answer(msg jetstream.Msg, err error) error {
	if delay, putOff := errors.AsType[later](err); putOff {
		return msg.NakWithDelay(time.Duration(delay))
	}
	switch {
	case errors.Is(err, errTaken): // an ack would leave nothing to redeliver if that worker died
		return nil
	case err == nil, errors.Is(err, errFenced):
		return msg.Ack()
	}
	return errors.Join(err, msg.Nak())
}

// do claims the job that a message tells of, if it is still due, and attempts it.
func (p Platform) do(ctx context.Context, msg jetstream.Msg, kind deployment.Job, handle Handler) error {
	if kind == deployment.Build {
		if err := p.takeTurn(ctx, msg); err != nil {
			return err
		}
	}
	// A claim that was cut short might still be stored, and would then count as a death.
	var unclaimed deployment.Deployment
	d, err := p.Store.Deployments.Update(context.WithoutCancel(ctx), string(msg.Data()), func(d *deployment.Deployment) error {
		unclaimed = *d
		return claim(d, kind, time.Now())
	})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case errors.Is(err, errFenced): // the job is done, but its worker may have died before this nudge
		return p.Bus.Nudge(ctx, d)
	case err != nil:
		return err
	}
	p.observeWait(msg, unclaimed)
	return p.attempt(ctx, msg, d, handle)
}

// attempt runs the handler on a deployment that it has claimed, and saves what came of that.
func (p Platform) attempt(ctx context.Context, msg jetstream.Msg, d deployment.Deployment, handle Handler) error {
	j := &Job{Deployment: d, platform: p, kind: d.Job}
	j.Output = p.Bus.WriteLog(bus.BuildLog(d.Server, d.ID))
	j.Log = p.Log.With("server", d.Name, "deployment", d.ID)
	// What a job has come to is worth waiting for NATS, until a little after the service is told to stop.
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(bus.AckWait, cancel) })()
	go bus.Hold(finishing, msg)

	work, stop := context.WithCancel(ctx)
	go p.cancelIfFenced(work, stop, d)
	err := j.checkDeaths(work)
	if err == nil {
		err = j.run(work, handle)
	}
	stop()

	switch {
	case err != nil && ctx.Err() != nil:
		err = errors.Join(ctx.Err(), j.handBack(finishing, d))
	case IsSetback(err):
		err = j.setBack(finishing, d, err)
	default:
		err = j.finish(finishing, err)
	}
	if errors.Is(err, errFenced) {
		return j.yield(finishing, err)
	}
	return err
}

// run keeps one repository that trips a fault from taking down every server in the process.
func (j *Job) run(ctx context.Context, handle Handler) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			j.Log.Error("a job panicked", "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("the %s job hit a fault in slipway; its log has the details to report", j.kind)
		}
	}()
	return handle(ctx, j)
}

func claim(d *deployment.Deployment, kind deployment.Job, now time.Time) error {
	if d.Job != kind {
		return errFenced
	}
	if d.Claimed {
		d.Deaths++
	}
	d.Claimed = true
	d.Attempt++
	d.Enter(kind.State(), now)
	return nil
}

// cancelIfFenced stops a job once its deployment has ended, is gone, or is another worker's.
func (p Platform) cancelIfFenced(ctx context.Context, cancel func(), d deployment.Deployment) {
	for range wait.Every(ctx, checkEvery) {
		stored, _, err := p.Store.Deployments.Get(ctx, d.Key())
		if errors.Is(err, store.ErrNotFound) || err == nil && stored.Attempt >= d.Attempt && !holds(stored, d.Job, d.Attempt) {
			cancel()
		}
	}
}

// finish records how the handler ended, and passes the deployment on.
func (j *Job) finish(ctx context.Context, failure error) error {
	if err := j.Output.Close(); err != nil {
		j.Log.Warn("lost part of a deployment's log", "error", err)
	}
	ending := *j // still in the phase that is to be timed
	switch next := j.kind.Next(); {
	case failure != nil:
		j.Fail(failure, time.Now())
	case j.State.Final(): // the handler found nothing left to do
	case next == "":
		j.Enter(deployment.Live, time.Now())
	default:
		j.Job = next
		j.Claimed = false
		j.Deaths, j.Setbacks = 0, 0
	}
	if err := j.save(ctx); err != nil {
		return err
	}
	if j.State.Final() {
		j.platform.Record("deployment "+string(j.State), j.Deployment)
	}
	switch {
	case failure != nil:
		ending.observe("failed")
		j.Event(ctx, "failed")
	case j.State == deployment.Live:
		j.observeLive()
		j.Event(ctx, "ready")
	case !ending.State.Final():
		ending.observe("ok")
	}
	return j.platform.Bus.Nudge(ctx, j.Deployment)
}
