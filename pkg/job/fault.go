package job

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	maxDeaths = 3
	// lastWord is how long workers that were taken for dead have to say otherwise, before their deaths fail a deployment.
	lastWord = 5 * time.Second

	maxSetbacks = 10
	// setbackPause is how long a job stays out of the queue after a setback.
	setbackPause = 2 * time.Second
)

// IsSetback reports whether an error is NATS's or a full disk's. A quota that a user's files filled is a Failure.
func IsSetback(err error) bool {
	_, explained := errors.AsType[*deployment.Failure](err)
	return errors.Is(err, bus.ErrUnavailable) || !explained && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT))
}

// setBack leaves the job to a later attempt, on this node or another, unless it has had its share of those.
func (j *Job) setBack(ctx context.Context, claimed deployment.Deployment, cause error) error {
	j.Log.Warn("a job met a fault of the platform's", "job", j.kind, "error", cause)
	claimed.Setbacks++
	if claimed.Setbacks >= maxSetbacks {
		return j.finish(ctx, &deployment.Failure{
			Cause:   fmt.Sprintf("slipway itself failed %d times at the %s job: %v", claimed.Setbacks, j.kind, cause),
			Next:    "have its operator check NATS and the disks, then deploy again",
			Passing: true,
		})
	}
	j.Output.Printf("slipway: will try again: %v", cause)
	if err := j.handBack(ctx, claimed); err != nil {
		return err
	}
	return later(setbackPause)
}

// handBack forgets what this attempt did, and that it was claimed.
func (j *Job) handBack(ctx context.Context, claimed deployment.Deployment) error {
	j.Deployment = claimed
	j.Claimed = false
	err := j.save(ctx)
	_ = j.Output.Close() // a log is best effort
	return err
}

// checkDeaths fails a job that has killed its share of workers.
func (j *Job) checkDeaths(ctx context.Context) error {
	if j.Deaths < maxDeaths {
		return nil
	}
	if !wait.For(ctx, lastWord) {
		return ctx.Err()
	}
	stored, _, err := j.platform.Store.Deployments.Get(ctx, j.Key())
	if err != nil || stored.Deaths < maxDeaths {
		return err
	}
	return fmt.Errorf("%d workers in a row died during the %s job; look at their logs, then deploy again", stored.Deaths, j.kind)
}

// yield is the last that a fenced worker does. If another has its job, it was only paused or cut off from NATS, and takes
// back the death that was counted. Otherwise its own write may have been stored unanswered, and the next job is due.
func (j *Job) yield(ctx context.Context, fenced error) error {
	stored, err := j.platform.Store.Deployments.Update(ctx, j.Key(), func(stored *deployment.Deployment) error {
		if stored.Job != j.kind || stored.Deaths == 0 {
			return errFenced
		}
		stored.Deaths--
		return nil
	})
	switch {
	case errors.Is(fenced, errTaken) || errors.Is(err, store.ErrNotFound):
		return fenced
	case errors.Is(err, errFenced):
		return j.platform.Bus.Nudge(ctx, stored)
	}
	return err
}
