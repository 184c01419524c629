package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const jobs = "jobs"

// AckWait is how long a worker may be silent before its job goes to another.
const AckWait = 10 * time.Second

const holdEvery = 500 * time.Millisecond

// errCodeStoreFailed is what JetStream answers when a subject is full, among other things.
const errCodeStoreFailed jetstream.ErrorCode = 10077

// The queue holds one message for each job that waits or runs, so repeating a nudge is harmless.
func jobStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:                 jobs,
		Subjects:             []string{"job.>"},
		Retention:            jetstream.WorkQueuePolicy,
		MaxMsgsPerSubject:    1,
		Discard:              jetstream.DiscardNew,
		DiscardNewPerSubject: true,
	}
}

// Nudge queues the job that is due for a deployment, unless there is none or it is queued already.
func (b *Bus) Nudge(ctx context.Context, d deployment.Deployment) error {
	if d.Job == "" {
		return nil
	}
	return Tell(ctx, func(ctx context.Context) error {
		_, err := b.JS.Publish(ctx, "job."+string(d.Job)+"."+d.Key(), []byte(d.Key()))
		if api, ok := errors.AsType[*jetstream.APIError](err); ok &&
			api.ErrorCode == errCodeStoreFailed && strings.Contains(api.Description, "per subject") {
			return nil
		}
		return err
	})
}

// Queue is shared by all workers of one job. Each message holds a deployment's key.
func (b *Bus) Queue(ctx context.Context, job deployment.Job) (jetstream.Consumer, error) {
	return b.queue(ctx, jobs, string(job))
}

// queue waits for as long as NATS is unavailable, since a service has nothing to do without its queue.
func (b *Bus) queue(ctx context.Context, stream, name string) (queue jetstream.Consumer, err error) {
	err = Insist(ctx, func() error {
		queue, err = Ask(ctx, func(ctx context.Context) (jetstream.Consumer, error) { return b.JS.Consumer(ctx, stream, name) })
		return err
	})
	return queue, err
}

// Hold keeps a message from going to another worker, until ctx ends. If NATS does not hear of it, it goes all the same.
func Hold(ctx context.Context, msg jetstream.Msg) {
	for range wait.Every(ctx, holdEvery) {
		_ = msg.InProgress()
	}
}

func (b *Bus) createQueues(ctx context.Context) error {
	for job := deployment.Fetch; job != ""; job = job.Next() {
		_, err := b.JS.CreateOrUpdateConsumer(ctx, jobs, jetstream.ConsumerConfig{
			Durable:       string(job),
			FilterSubject: "job." + string(job) + ".>",
			AckWait:       AckWait,
			MaxAckPending: -1, // builds that wait for their turn count as pending
		})
		if err != nil {
			return err
		}
	}
	return nil
}
