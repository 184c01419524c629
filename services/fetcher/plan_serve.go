package fetcher

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// servePlans answers control until ctx ends. Someone is waiting for each plan, so none is queued.
func (f *Fetcher) servePlans(ctx context.Context) error {
	requests, err := f.cfg.Bus.Conn.QueueSubscribeSync(bus.PlanSubject, "fetcher")
	if err != nil {
		return err
	}
	var workers errgroup.Group
	workers.SetLimit(f.cfg.Workers)
	for {
		message, err := requests.NextMsgWithContext(ctx)
		if err != nil {
			return errors.Join(err, requests.Unsubscribe(), workers.Wait())
		}
		started := workers.TryGo(func() error {
			respond(message, f.answerPlan(ctx, message.Data))
			return nil
		})
		if !started {
			busy := &deployment.Failure{Cause: "too many plans are being made at once", Next: "try again in a moment", Passing: true}
			respond(message, noPlan(busy))
		}
	}
}

func respond(message *nats.Msg, reply bus.PlanReply) {
	data, err := json.Marshal(reply)
	if err == nil {
		err = message.Respond(data)
	}
	if err != nil && reply.Plan != nil { // as when it is too large; otherwise control's wait has a limit
		respond(message, noPlan(&deployment.Failure{Cause: "the plan cannot be sent: " + err.Error(), Next: "see it with slipway plan, in a clone"}))
	}
}

// noPlan reports an error as a failed fetch would.
func noPlan(err error) bus.PlanReply {
	d := deployment.Deployment{State: deployment.Fetching}
	d.Fail(err, time.Now())
	return bus.PlanReply{Error: d.Error}
}

func (f *Fetcher) answerPlan(ctx context.Context, data []byte) bus.PlanReply {
	var request bus.PlanRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return noPlan(err)
	}
	d := deployment.Deployment{Team: request.Team, Name: request.Name, Source: request.Source}
	p, err := f.plan(ctx, &d)
	if err != nil {
		return noPlan(err)
	}
	return bus.PlanReply{Commit: d.Commit, Plan: &p}
}

// plan does what a fetch does, with the same links and quota, but keeps nothing.
func (f *Fetcher) plan(ctx context.Context, d *deployment.Deployment) (none deployment.Plan, err error) {
	volume, err := f.cfg.Sandbox.Volume(filepath.Join(f.cfg.Dir, "deployments", d.Team, "plans", deployment.NewID()), f.cfg.Quota)
	if err != nil {
		return none, err
	}
	defer func() { err = errors.Join(err, volume.Close()) }()
	w := workspace{volume.Root, volume.Size, volume.Full}
	top := "."
	switch {
	case d.Source.Kind == deployment.GitHub:
		err = f.extractRepository(ctx, d, w)
	case d.Source.Kind == deployment.Upload:
		var upload archive.Upload
		upload, err = f.extractUpload(ctx, d.Source, w)
		top = upload.Top
	case d.Source.Published():
		err = w.depend(d.Source)
	default:
		err = unknownKind(d.Source)
	}
	if err != nil {
		return none, err
	}
	return w.plan(top, *d)
}
