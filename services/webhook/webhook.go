// Package webhook takes GitHub's deliveries. It verifies each, publishes a hint of where to look,
// and answers once JetStream has it. It is the only service that holds the webhook secret.
package webhook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/slipway-mcp/slipway/pkg/job"
)

// publishTimeout leaves time to answer within the ten seconds that GitHub waits.
const publishTimeout = 5 * time.Second

// Config is what the service needs. With no secret it refuses every delivery.
type Config struct {
	job.Platform
	Secret string
}

// Webhook is the service, and its HTTP handler.
type Webhook struct {
	cfg     Config
	keeping chan struct{} // has an element for each body that is in memory
}

// New returns the service.
func New(cfg Config) *Webhook { return &Webhook{cfg: cfg, keeping: make(chan struct{}, maxKeeping)} }

// Run returns when ctx ends. All of the work is in requests.
func (h *Webhook) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// A refusal is an answer other than 2xx. GitHub shows its text beside the delivery.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	accepted, err := h.deliver(w, r)
	refused, known := errors.AsType[refusal](err)
	switch {
	case known:
		h.cfg.Log.Debug("refused a delivery", "status", refused.status, "error", err)
		http.Error(w, refused.text, refused.status)
	case err != nil:
		h.cfg.Log.Warn("could not store a delivery", "error", err)
		http.Error(w, "cannot reach NATS; redeliver this, or wait for the next poll", http.StatusServiceUnavailable)
	case accepted:
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintln(w, "accepted")
	default:
		fmt.Fprintln(w, "ignored")
	}
}

// deliver verifies a delivery and publishes its hint, if it has one.
func (h *Webhook) deliver(w http.ResponseWriter, r *http.Request) (accepted bool, err error) {
	keep := int64(0)
	select {
	case h.keeping <- struct{}{}:
		defer func() { <-h.keeping }()
		keep = maxKept
	default: // enough bodies are in memory, so this one is only verified
	}
	body, err := readSigned(w, r, h.cfg.Secret, keep)
	if err != nil {
		return false, err
	}
	hint, err := hintOf(r.Header.Get("X-GitHub-Event"), body)
	if err != nil || hint.Change == "" {
		return false, err
	}
	if !h.cfg.Bus.Conn.IsConnected() {
		return false, errors.New("not connected to NATS")
	}
	// The hint is worth publishing even if the sender has hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), publishTimeout)
	defer cancel()
	return true, h.cfg.Bus.Hint(ctx, messageID(r.Header), hint)
}

// messageID lets JetStream drop a repeated delivery. It is a hash so that it is safe in a header of NATS.
func messageID(header http.Header) string {
	delivery := header.Get("X-GitHub-Delivery")
	if delivery == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(delivery+" "+header.Get(signatureHeader))))
}
