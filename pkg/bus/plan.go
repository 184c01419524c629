package bus

import (
	"context"
	"encoding/json"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// PlanSubject is where control asks a fetcher what a deploy would do.
const PlanSubject = "plan"

// planReplies keeps the fetchers, which read strangers' archives, out of control's inbox.
const planReplies = "planned."

// A PlanRequest names a source, as a team would deploy it under a name.
type PlanRequest struct {
	Team   string            `json:"team"` // its id
	Name   string            `json:"name"`
	Source deployment.Source `json:"source"`
}

// A PlanReply has a plan, or why there is none.
type PlanReply struct {
	Commit deployment.Commit   `json:"commit,omitzero"`
	Plan   *deployment.Plan    `json:"plan,omitempty"`
	Error  *deployment.Failure `json:"error,omitempty"`
}

// Plan asks one fetcher, and gives nats.ErrNoResponders if there is none.
func (b *Bus) Plan(ctx context.Context, request PlanRequest) (reply PlanReply, err error) {
	data, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	replies, err := b.Conn.SubscribeSync(planReplies + deployment.NewID())
	if err != nil {
		return reply, err
	}
	defer replies.Unsubscribe() //nolint:errcheck // it fails only once the connection has closed
	if err := b.Conn.PublishRequest(PlanSubject, replies.Subject, data); err != nil {
		return reply, err
	}
	message, err := replies.NextMsgWithContext(ctx)
	if err != nil {
		return reply, err
	}
	err = json.Unmarshal(message.Data, &reply)
	return reply, err
}
