package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const jobs = "jobs"

// AckWait is how long a worker may be silent before its job goes to another.
const AckWait = 10 * time.Second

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
	_, err := b.JS.Publish(ctx, "job."+string(d.Job)+"."+d.Key(), []byte(d.Key()))
	if api, ok := errors.AsType[*jetstream.APIError](err); ok &&
		api.ErrorCode == errCodeStoreFailed && strings.Contains(api.Description, "per subject") {
		return nil
	}
	return err
}

// Queue is shared by all workers of one job. Each message holds a deployment's key.
func (b *Bus) Queue(ctx context.Context, job deployment.Job) (jetstream.Consumer, error) {
	return b.JS.Consumer(ctx, jobs, string(job))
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
