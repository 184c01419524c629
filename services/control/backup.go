package control

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// backupSlot is held by a backup, a restore of data, or a rotation of the key. No blob is collected meanwhile.
const backupSlot = "backup"

// holdBackups waits long enough for the slot of a control that died to expire.
func (c *Control) holdBackups(ctx context.Context) (release func(), err error) {
	deadline := time.Now().Add(store.SlotTTL + 2*time.Second)
	for time.Now().Before(deadline) {
		release, err = c.lease(ctx, backupSlot)
		if !errors.Is(err, store.ErrConflict) {
			return release, err
		}
		if !wait.For(ctx, 200*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	return nil, client.Errorf(client.Limited, "a backup, a restore or a rotation of the key is under way; try again when it has ended")
}

// backingUp says yes when it cannot tell.
func (c *Control) backingUp(ctx context.Context) bool {
	_, _, err := c.store.Slots.Get(ctx, backupSlot)
	return !errors.Is(err, store.ErrNotFound)
}

// Backup writes all that the platform stores, which is everything but its keys.
func (c *Control) Backup(ctx context.Context, caller Caller, to io.Writer) error {
	if err := caller.may(access.Operate, "", ""); err != nil {
		return err
	}
	release, err := c.holdBackups(ctx)
	if err != nil {
		return err
	}
	defer release()
	_ = c.cfg.Audit.Flush() // what is stored can be saved all the same
	return backup.Write(ctx, c.cfg.Platform, to, func() error {
		_, _, err := c.store.Slots.Get(ctx, backupSlot)
		if errors.Is(err, store.ErrNotFound) {
			return errors.New("control was out of touch with NATS for so long that blobs may have been collected; back up again")
		}
		return err
	})
}

// RestoreData gives an instance whose node is gone its packed data, for any spawner to take.
func (c *Control) RestoreData(ctx context.Context, caller Caller, name, member, digest string, packed io.Reader) error {
	team, server, err := c.server(ctx, caller, access.Operate, name)
	if err != nil {
		return err
	}
	release, err := c.holdBackups(ctx)
	if err != nil {
		return err
	}
	defer release()
	if _, err := c.strandedInstance(ctx, team, server, member); err != nil {
		return err
	}
	var refusal error // a body that breaks also ends ctx, which would be the poorer explanation
	data, err := c.store.Blobs.Paced().PutAs(ctx, backup.DataName(server.ID), func(w io.Writer) error {
		_, refusal = io.Copy(w, packed)
		return refusal
	})
	if err != nil {
		return cmp.Or(refusal, err)
	}
	if data.Digest != digest {
		return client.Errorf(client.Invalid, "the data does not have the digest that came with it; restore it again")
	}
	ctx, cancel := detach(ctx) // or the record could land after the slot is free, and its blob collected
	defer cancel()
	stranded, err := c.strandedInstance(ctx, team, server, member) // its node may be back by now
	if err != nil {
		return err
	}
	_, err = c.store.Instances.Swap(ctx, stranded.Key, backup.Restored(stranded.Value, data), stranded.Revision)
	return err
}

// strandedInstance returns a member's instance, unless a node that is running has it.
func (c *Control) strandedInstance(ctx context.Context, team store.Team, server deployment.Server, name string) (e store.Entry[deployment.Instance], err error) {
	member := store.Member{ID: deployment.Everyone}
	if name != deployment.Everyone {
		if member, err = c.findMember(ctx, team, name); err != nil {
			return e, err
		}
	}
	e.Key = ownKey(server.ID, member.ID)
	if e.Value, e.Revision, err = c.store.Instances.Get(ctx, e.Key); err != nil {
		e.Value = deployment.Instance{Server: server.ID, Member: member.ID}
		return e, ignore(err, store.ErrNotFound)
	}
	if !c.store.Gone(ctx, e.Value.Node) {
		return e, client.Errorf(client.Exists, "its node %s is running, or was within the last %v, and keeps the data that it has", e.Value.Node, store.NodeTTL)
	}
	return e, nil
}

func (c *Control) serveBackup(ctx context.Context, x *exchange, to io.Writer) error {
	return c.Backup(ctx, x.caller, to)
}

func (c *Control) serveRestoreData(ctx context.Context, x *exchange, request client.RestoreDataRequest) (nothing, error) {
	return nothing{}, c.RestoreData(ctx, x.caller, x.server(), x.r.PathValue("name"), request.Digest, x.body(client.MaxData))
}
