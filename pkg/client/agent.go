package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// TicketHeader is the only place where a ticket is accepted.
const TicketHeader = "x-deploy-upload-ticket"

// Ticket allows one PUT of a bundle, with no token.
type Ticket struct {
	URL      string    `json:"url"`
	Ticket   string    `json:"ticket"`
	Expires  time.Time `json:"expires"`
	MaxBytes int64     `json:"max_bytes"`
}

// Receipt answers that PUT.
type Receipt struct {
	UploadID string    `json:"upload_id"`
	Size     int64     `json:"size"`
	Expires  time.Time `json:"expires"`
}

// Ticket returns a new ticket, which voids the caller's last.
func (c *Client) Ticket(ctx context.Context) (Ticket, error) {
	return fetch[Ticket](ctx, c, http.MethodPost, route{action: "tickets"}, nil)
}

// Attend is Deploy and Follow in one request. It is refused rather than queued when no slot is free,
// and the deployment is cancelled if the request ends first. The source's Upload may be a Receipt's id.
func (c *Client) Attend(ctx context.Context, request DeployRequest, emit func(Event) error) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, route{action: "attended-deploys"}, bytes.NewReader(body), c.events(ctx, emit))
}

// Size spells a limit exactly.
func Size(bytes int64) string {
	if bytes%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d bytes", bytes)
}
