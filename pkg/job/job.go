// Package job runs one service's share of each deployment. It claims the job, fences late writers,
// records the outcome and queues the next job, so that a handler has only its own work to do.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
)

// Platform is what every service is given: its own connection to NATS, and somewhere to report.
type Platform struct {
	Bus     *bus.Bus
	Store   *store.Store
	Log     *slog.Logger
	Metrics *telemetry.Metrics
	Audit   *audit.Recorder
}

// Handler does a job and leaves its results in the job's deployment, which is saved even after an
// error. An error fails the deployment; a *deployment.Failure also gives the next step. One that wraps
// bus.ErrUnavailable or tells of a full disk has the job done again instead. ctx ends
// when the deployment is cancelled or superseded, or the service stops. A handler may run twice.
type Handler func(ctx context.Context, j *Job) error

// Job is one attempt at one job.
type Job struct {
	deployment.Deployment
	// Output is the deployment's log, for its user. Log is the operator's.
	Output *bus.LogWriter
	Log    *slog.Logger

	platform Platform
	kind     deployment.Job
}

var (
	errFenced = errors.New("the job is no longer this worker's")
	// errTaken also means that the job's message is another worker's now.
	errTaken = fmt.Errorf("%w: another has claimed it", errFenced)
)

// Advance moves the deployment to another state within the job, and saves it.
func (j *Job) Advance(ctx context.Context, state deployment.State) error {
	j.observe("ok")
	j.Enter(state, time.Now())
	return j.save(ctx)
}

// Put stores a blob that belongs to this deployment.
func (j *Job) Put(ctx context.Context, write func(io.Writer) error) (deployment.Blob, error) {
	return j.platform.Store.Blobs.Put(ctx, path.Join(j.Server, j.ID), write)
}

// Event logs the operation github_deployment_NAME. Details are only for the debug level.
func (j *Job) Event(ctx context.Context, name string, details ...any) {
	attrs := []any{"operation", "github_deployment_" + name}
	if j.Error != nil {
		attrs = append(attrs, "phase", j.Error.Phase, "error", j.Error.Cause)
	}
	if j.Log.Enabled(ctx, slog.LevelDebug) {
		attrs = append(attrs, "repository", path.Join(j.Source.Owner, j.Source.Repo), "commit", j.Commit.SHA, "directory", j.Source.Dir)
		attrs = append(attrs, details...)
	}
	j.Log.InfoContext(ctx, "deployment "+name, attrs...)
}

func holds(stored deployment.Deployment, kind deployment.Job, attempt int) bool {
	return stored.Job == kind && stored.Attempt == attempt
}

// save waits for NATS until ctx ends.
func (j *Job) save(ctx context.Context) error {
	err := bus.Insist(ctx, func() error {
		_, err := j.platform.Store.Deployments.Update(ctx, j.Key(), j.replace)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return errFenced
	}
	return err
}

func (j *Job) replace(stored *deployment.Deployment) error {
	if stored.Job == j.kind && stored.Attempt > j.Attempt {
		return errTaken
	}
	if !holds(*stored, j.kind, j.Attempt) {
		return errFenced
	}
	j.Deaths = min(j.Deaths, stored.Deaths) // a worker that was taken for dead may have spoken since
	*stored = j.Deployment
	return nil
}
