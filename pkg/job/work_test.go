package job_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

type rig struct {
	*testing.T
	job.Platform
}

const key = "s.d"

func newRig(t *testing.T) rig { return rig{t, storetest.New(t)} }

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) queue() deployment.Deployment {
	d := deployment.Deployment{Server: "s", ID: "d", Job: deployment.Fetch}
	r.must(errors.Join(r.Store.Deployments.Put(r.Context(), key, d), r.Bus.Nudge(r.Context(), d)))
	return d
}

// work runs fetchers, and returns what stops them and waits.
func (r rig) work(workers int, handle job.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := r.Work(ctx, deployment.Fetch, workers, handle); err != nil {
			r.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	r.Cleanup(stop)
	return stop
}

func (r rig) change(change func(*deployment.Deployment)) {
	_, err := r.Store.Deployments.Update(r.Context(), key, func(d *deployment.Deployment) error { change(d); return nil })
	r.must(err)
}

func (r rig) stored() deployment.Deployment {
	d, _, err := r.Store.Deployments.Get(r.Context(), key)
	r.must(err)
	return d
}

// awaitQueued polls, since nothing tells of an ack.
func (r rig) awaitQueued(kind deployment.Job, want int) {
	r.Helper()
	queue, err := r.Bus.Queue(r.Context(), kind)
	r.must(err)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		info, err := queue.Info(r.Context())
		r.must(err)
		if got := int(info.NumPending) + info.NumAckPending; got == want {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("%d %s jobs are queued, want %d", got, kind, want)
		}
	}
}

// hold tells of each job, and keeps it until its context ends.
func hold(jobs chan<- *job.Job, result error) job.Handler {
	return func(ctx context.Context, j *job.Job) error {
		j.Commit.SHA = "late"
		jobs <- j
		<-ctx.Done()
		return result
	}
}

func TestRepeatedNudgesRunAJobOnceAndQueueTheNext(t *testing.T) {
	r := newRig(t)
	d := r.queue()
	r.must(r.Bus.Nudge(t.Context(), d))
	r.work(3, func(ctx context.Context, j *job.Job) error {
		j.Commit.SHA += "abc"
		j.Output.Printf("fetched")
		return r.Bus.Nudge(ctx, d)
	})
	r.awaitQueued(deployment.Fetch, 0)
	r.must(r.Bus.Nudge(t.Context(), d))
	r.awaitQueued(deployment.Fetch, 0)
	r.awaitQueued(deployment.Build, 1)
	if d := r.stored(); d.Job != deployment.Build || d.Attempt != 1 || d.Claimed || d.Commit.SHA != "abc" {
		t.Errorf("stored %+v", d)
	}
	if got := storetest.Log(t, r.Platform, bus.BuildLog("s", "d")); got != "fetched\n" {
		t.Errorf("the log is %q", got)
	}
	metrics := httptest.NewRecorder()
	r.Metrics.Handler().ServeHTTP(metrics, httptest.NewRequest("GET", "/", nil))
	if want := `slipway_phase_duration_seconds_count{outcome="ok",phase="fetching",runtime="unknown"} 1`; !strings.Contains(metrics.Body.String(), want) {
		t.Errorf("the metrics lack %s", want)
	}
}

func TestLateWriterChangesNeitherTheRecordNorTheQueue(t *testing.T) {
	r, jobs := newRig(t), make(chan *job.Job, 2)
	r.queue()
	stop := r.work(1, hold(jobs, nil))
	<-jobs
	r.change(func(d *deployment.Deployment) { d.Attempt++ })
	// The one worker reaches a second deployment only after it has given up the first.
	other := deployment.Deployment{Server: "s", ID: "other", Job: deployment.Fetch}
	r.must(errors.Join(r.Store.Deployments.Put(t.Context(), other.Key(), other), r.Bus.Nudge(t.Context(), other)))
	<-jobs
	r.awaitQueued(deployment.Fetch, 2)
	stop()
	r.awaitQueued(deployment.Fetch, 1)
	if d := r.stored(); d.Job != deployment.Fetch || d.Commit.SHA != "" {
		t.Errorf("stored %+v", d)
	}
}

func TestShutdownHandsTheJobBack(t *testing.T) {
	r, jobs := newRig(t), make(chan *job.Job, 1)
	r.queue()
	for attempt := 1; attempt <= 5; attempt++ {
		stop := r.work(1, hold(jobs, context.Canceled))
		<-jobs
		stop()
		if d := r.stored(); d.Attempt != attempt || d.Claimed || d.Deaths != 0 || d.Error != nil || d.Commit.SHA != "" {
			t.Fatalf("stored %+v", d)
		}
	}
}

func TestThirdDeathFailsTheDeployment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.work(1, func(context.Context, *job.Job) error { return nil })
	if d := storetest.Do(t, r.Platform, deployment.Deployment{Job: deployment.Fetch, Claimed: true, Deaths: 1}); d.Job != deployment.Build || d.Deaths != 0 {
		t.Errorf("after two deaths: %+v", d)
	}
	d := storetest.Do(t, r.Platform, deployment.Deployment{Job: deployment.Fetch, Claimed: true, Deaths: 2})
	if d.State != deployment.Failed || !strings.Contains(d.Error.Cause, "3 workers in a row died") {
		t.Errorf("after three deaths: %+v", d)
	}
}

func TestCancellingEndsTheHandlerAndStands(t *testing.T) {
	r, jobs := newRig(t), make(chan *job.Job, 1)
	r.queue()
	r.work(1, hold(jobs, context.Canceled))
	<-jobs
	r.change(func(d *deployment.Deployment) { d.Enter(deployment.Cancelled, time.Now()) })
	r.awaitQueued(deployment.Fetch, 0)
	if d := r.stored(); d.State != deployment.Cancelled || d.Error != nil {
		t.Errorf("stored %+v", d)
	}
}

func TestErrorOrPanicFailsThePhaseThatItIsIn(t *testing.T) {
	r := newRig(t)
	r.work(1, func(ctx context.Context, j *job.Job) error {
		err := j.Advance(ctx, deployment.Building)
		if j.Name == "panics" {
			panic("oops")
		}
		return errors.Join(err, errors.New("no luck"))
	})
	for name, want := range map[string]string{"fails": "no luck", "panics": "fault in slipway"} {
		d := storetest.Do(t, r.Platform, deployment.Deployment{Name: name, Job: deployment.Fetch})
		if d.State != deployment.Failed || d.Error.Phase != deployment.Building || !strings.Contains(d.Error.Cause, want) {
			t.Errorf("%s: %s, %+v", name, d.State, d.Error)
		}
	}
}
