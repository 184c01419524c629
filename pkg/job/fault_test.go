package job_test

import (
	"context"
	"fmt"
	"io/fs"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

// impatient has the queue take a worker for dead after a short silence.
func (r rig) impatient(silence time.Duration) {
	queue, err := r.Bus.Queue(r.Context(), deployment.Fetch)
	r.must(err)
	config := queue.CachedInfo().Config
	config.AckWait = silence
	_, err = r.Bus.JS.UpdateConsumer(r.Context(), queue.CachedInfo().Stream, config)
	r.must(err)
}

func TestAFaultOfThePlatformHasTheJobDoneAgainButNotForever(t *testing.T) {
	t.Parallel()
	full := &fs.PathError{Op: "mkdir", Path: "builds", Err: syscall.ENOSPC}
	for name, c := range map[string]struct {
		err      error
		setbacks int
		want     string
	}{
		"NATS":            {fmt.Errorf("storing: %w", bus.ErrUnavailable), 0, "attempt 2: build"},
		"a full disk":     {full, 8, "attempt 2: build"},
		"the tenth":       {full, 9, "attempt 1: slipway itself failed 10 times at the fetch job: mkdir builds: no space left on device"},
		"its own quota":   {fmt.Errorf("%w: %w", full, &deployment.Failure{Cause: "too large"}), 0, "attempt 1: too large"},
		"its own timeout": {context.DeadlineExceeded, 0, "attempt 1: context deadline exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.work(1, func(_ context.Context, j *job.Job) error {
				if j.Attempt == 1 {
					return c.err
				}
				if j.Deaths != 0 || j.Setbacks != c.setbacks+1 {
					t.Errorf("%d deaths and %d setbacks", j.Deaths, j.Setbacks)
				}
				return nil
			})
			d := storetest.Do(t, r.Platform, deployment.Deployment{Job: deployment.Fetch, Setbacks: c.setbacks})
			got := fmt.Sprintf("attempt %d: %s", d.Attempt, d.Job)
			if d.Error != nil {
				got += d.Error.Cause
			}
			if got != c.want || d.Error != nil && d.Error.Passing != (c.setbacks == 9) {
				t.Errorf("got %s, %+v", got, d.Error)
			}
		})
	}
}

func TestALongJobStaysWithItsWorker(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.impatient(3 * time.Second)
	r.work(2, func(context.Context, *job.Job) error { time.Sleep(4 * time.Second); return nil })
	if d := storetest.Do(t, r.Platform, deployment.Deployment{Job: deployment.Fetch}); d.Attempt != 1 {
		t.Errorf("it took %d attempts", d.Attempt)
	}
}

func TestABusyWorkerLeavesTheNextJobInTheQueue(t *testing.T) {
	t.Parallel()
	r, jobs := newRig(t), make(chan *job.Job, 2)
	r.queue()
	r.must(r.Bus.Nudge(t.Context(), deployment.Deployment{Server: "s", ID: "next", Job: deployment.Fetch}))
	r.work(1, hold(jobs, context.Canceled))
	<-jobs
	queue, err := r.Bus.Queue(t.Context(), deployment.Fetch)
	r.must(err)
	// NATS's count of pending messages lags, so this takes the job as another worker would.
	next, err := queue.Next()
	r.must(err)
	meta, err := next.Metadata()
	if r.must(err); string(next.Data()) != "s.next" || meta.NumDelivered != 1 {
		t.Errorf("another worker got %s, on delivery %d", next.Data(), meta.NumDelivered)
	}
}

func TestADeadWorkersJobMovesOn(t *testing.T) {
	t.Parallel()
	r, jobs := newRig(t), make(chan *job.Job, 1)
	r.impatient(time.Second)
	r.queue()
	queue, err := r.Bus.Queue(t.Context(), deployment.Fetch)
	r.must(err)
	_, err = queue.Next()
	r.must(err)
	r.change(func(d *deployment.Deployment) { d.Claimed, d.Attempt = true, 1 })
	r.work(1, hold(jobs, context.Canceled))
	<-jobs
	if d := r.stored(); d.Attempt != 2 || d.Deaths != 1 {
		t.Errorf("stored %+v", d)
	}
}

func TestAWorkerThatWasTakenForDeadIsNotTheThirdDeath(t *testing.T) {
	t.Parallel()
	r, started, resume := newRig(t), make(chan int, 2), make(chan struct{})
	r.queue()
	r.change(func(d *deployment.Deployment) { d.Deaths = 2 })
	r.work(2, func(_ context.Context, j *job.Job) error {
		started <- j.Attempt
		<-resume
		return nil
	})
	<-started
	r.impatient(400 * time.Millisecond) // less than lies between its signs of life
	for r.stored().Attempt == 1 {
		time.Sleep(5 * time.Millisecond)
	}
	r.impatient(time.Minute)
	close(resume)
	r.awaitQueued(deployment.Fetch, 0)
	if d := r.stored(); d.Job != deployment.Build {
		t.Errorf("stored %+v, %v", d, d.Error)
	}
}
