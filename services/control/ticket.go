package control

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"path"
	"regexp"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/openapi"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	ticketLifetime = 5 * time.Minute
	bundleLifetime = 15 * time.Minute
	// takenLifetime lets a deploy that outlived its replica still read its bundle.
	takenLifetime = time.Hour
	// bundleFolder is no team's, so Deploy does not find what is in it.
	bundleFolder = "agents"
)

var (
	// A ticket begins with its caller's id, so that one record is both the pending ticket and what is spent.
	ticketPattern   = regexp.MustCompile(`^([a-z0-9]{1,40})_[a-f0-9]{64}$`)
	uploadIDPattern = regexp.MustCompile(`^[a-z0-9]{1,40}$`)
)

// Ticket allows one upload, and voids the caller's last ticket.
func (c *Control) Ticket(ctx context.Context, caller Caller) (client.Ticket, error) {
	if _, err := c.team(ctx, caller, access.Deploy); err != nil {
		return client.Ticket{}, err
	}
	if c.cfg.Agents.Off {
		return client.Ticket{}, agentsOff()
	}
	var random [32]byte
	_, _ = rand.Read(random[:]) // it never fails
	ticket := client.Ticket{
		URL: c.cfg.PublicURL + agent.UploadPath, Ticket: caller.Token.ID + "_" + hex.EncodeToString(random[:]),
		Expires: time.Now().Add(ticketLifetime), MaxBytes: c.cfg.Agents.MaxUpload,
	}
	return ticket, c.store.Tickets.Put(ctx, caller.Token.ID, store.Ticket{Hash: access.Key(ticket.Ticket), Expires: ticket.Expires})
}

// spend returns the id of a ticket's caller, to one request only.
func (c *Control) spend(ctx context.Context, ticket string) (token string, err error) {
	if ticket == "" {
		return "", client.Errorf(client.Unauthenticated, "there is no %s header; call deploy_upload, and run the line that it returns", client.TicketHeader)
	}
	refusal := client.Errorf(client.Forbidden, "the ticket is wrong, spent, replaced or expired; call deploy_upload for another")
	parts := ticketPattern.FindStringSubmatch(ticket)
	if parts == nil {
		return "", refusal
	}
	pending, revision, err := c.store.Tickets.Get(ctx, parts[1])
	if ignore(err, store.ErrNotFound) != nil {
		return "", err
	}
	if pending.Hash != access.Key(ticket) || !time.Now().Before(pending.Expires) {
		return "", refusal
	}
	if err = c.store.Tickets.DeleteAt(ctx, parts[1], revision); errors.Is(err, store.ErrConflict) {
		return "", refusal
	}
	return parts[1], err
}

// Redeem spends a ticket, and only then reads a bundle, which it keeps for the ticket's caller.
func (c *Control) Redeem(ctx context.Context, ticket string, bundle io.Reader) (client.Receipt, error) {
	began := time.Now()
	token, err := c.spend(ctx, ticket)
	if err != nil {
		return client.Receipt{}, err
	}
	blob, err := c.receive(ctx, bundleFolder, bundle, c.cfg.Agents.MaxUpload)
	if err != nil {
		return client.Receipt{}, err
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	receipt := client.Receipt{UploadID: path.Base(blob.Name), Size: blob.Size, Expires: time.Now().Add(bundleLifetime)}
	if err := c.store.Bundles.Put(ctx, token+"."+receipt.UploadID, store.Bundle{Blob: blob.Name, Expires: receipt.Expires}); err != nil {
		return client.Receipt{}, errors.Join(err, c.store.Uploads.Delete(ctx, blob.Name))
	}
	c.noteUpload(token, receipt, began)
	return receipt, nil
}

func (c *Control) serveRedeem(w http.ResponseWriter, r *http.Request) {
	x := c.begin(w, r)
	receipt, err := c.Redeem(r.Context(), r.Header.Get(client.TicketHeader), x.body(c.cfg.Agents.MaxUpload))
	if err != nil {
		x.fail(c.explain(r, err))
		return
	}
	w.Header().Set("Content-Type", openapi.JSON)
	w.WriteHeader(http.StatusCreated)
	_ = x.encode(receipt) // fails only if the client has left
}

// takeBundle reserves an upload of the caller's. Settle then deletes it, or if it was not used, hands it back.
func (c *Control) takeBundle(ctx context.Context, caller Caller, id string) (blob string, settle func(ctx context.Context, used bool) error, err error) {
	refusal := client.Errorf(client.Invalid,
		"this token has no upload %.70q: one waits %.0f minutes, for one deploy, by the token that asked for its ticket; call deploy_upload again",
		id, bundleLifetime.Minutes())
	if !uploadIDPattern.MatchString(id) {
		return "", nil, refusal
	}
	key := caller.Token.ID + "." + id
	var waiting store.Bundle
	_, err = c.store.Bundles.Update(ctx, key, func(bundle *store.Bundle) error {
		waiting = *bundle
		if bundle.Taken || !time.Now().Before(bundle.Expires) {
			return refusal
		}
		bundle.Taken, bundle.Expires = true, time.Now().Add(takenLifetime)
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		err = refusal
	}
	return waiting.Blob, func(ctx context.Context, used bool) error {
		if !used {
			return c.store.Bundles.Put(ctx, key, waiting)
		}
		return errors.Join(c.store.Uploads.Delete(ctx, waiting.Blob), c.store.Bundles.Delete(ctx, key))
	}, err
}

// expireBundles deletes the record first, which a deploy that took it meanwhile prevents. A blob that a crash leaves expires by itself.
func (c *Control) expireBundles(ctx context.Context, now time.Time) error {
	bundles, err := c.store.Bundles.List(ctx, ">")
	for _, e := range bundles {
		if now.Before(e.Value.Expires) {
			continue
		}
		failed := c.store.Bundles.DeleteAt(ctx, e.Key, e.Revision)
		if failed == nil {
			failed = c.store.Uploads.Delete(ctx, e.Value.Blob)
		}
		err = errors.Join(err, ignore(failed, store.ErrConflict))
	}
	return err
}
