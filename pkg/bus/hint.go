package bus

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Change is what may have changed on GitHub.
type Change string

// The changes that a hint can tell of.
const (
	RefChanged    Change = "ref"
	ChecksChanged Change = "checks"
	AccessChanged Change = "access" // also a repository's name or default branch
)

// A Hint tells the fetcher where to look on GitHub. It is never taken for the truth. A field that
// is left empty matches everything.
type Hint struct {
	Change     Change `json:"change"`
	Repository int64  `json:"repository,omitempty"`
	Account    string `json:"account,omitempty"` // where the App's installation changed
	Ref        string `json:"ref,omitempty"`
	Commit     string `json:"commit,omitempty"` // whose checks changed

	// FullName and DefaultBranch are the repository's, as the delivery had them.
	FullName      string `json:"full_name,omitempty"`
	DefaultBranch string `json:"default_branch,omitempty"`
}

const hints, hintQueue, hintSubject = "hints", "fetcher", "hint"

// Old hints may be dropped, since a fetcher looks at everything when it starts, and polls.
func hintStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:       hints,
		Subjects:   []string{hintSubject},
		Retention:  jetstream.WorkQueuePolicy,
		MaxMsgs:    10_000,
		MaxAge:     time.Hour,
		Duplicates: 10 * time.Minute,
	}
}

// Hint returns once a hint is stored. One whose id was seen lately is dropped.
func (b *Bus) Hint(ctx context.Context, id string, hint Hint) error {
	data, err := json.Marshal(hint)
	if err == nil {
		err = b.publish(ctx, hintSubject, id, data)
	}
	return err
}

// Hints is shared by all fetchers. Each message holds a Hint as JSON.
func (b *Bus) Hints(ctx context.Context) (jetstream.Consumer, error) {
	return b.queue(ctx, hints, hintQueue)
}

func (b *Bus) createHints(ctx context.Context) error {
	_, err := b.JS.CreateOrUpdateConsumer(ctx, hints, jetstream.ConsumerConfig{Durable: hintQueue, AckWait: AckWait})
	return err
}
