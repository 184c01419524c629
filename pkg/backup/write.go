package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// saveTimeout is how long a spawner may take over one instance's data.
const saveTimeout = 10 * time.Minute

// saved is an instance as it is to be restored: with its data in a blob and on no node, or if Lacking
// says why that could not be had, still on its node, so that it never starts with an empty folder.
type saved struct {
	deployment.Instance
	Lacking string `json:"lacking,omitempty"`
}

// Write writes a backup of a running platform. The caller keeps blobs from being deleted meanwhile, and held says whether it has.
func Write(ctx context.Context, p job.Platform, to io.Writer, held func() error) error {
	w := newWriter(to)
	err := w.platform(ctx, p)
	if err == nil {
		err = held()
	}
	return w.close(err)
}

// platform reads each thing before those that it refers to.
func (w *writer) platform(ctx context.Context, p job.Platform) error {
	instances, err := p.Store.Instances.List(ctx, ">")
	if err != nil {
		return err
	}
	err = p.Store.Copy(ctx, p.Bus, func(c store.Change) error {
		return w.add(entry{Kind: record, Bucket: c.Bucket, Name: c.Key, Time: c.Time}, c.Value)
	})
	if err != nil {
		return err
	}
	copied := map[string]bool{}
	err = p.Store.Blobs.Send(ctx, p.Bus, "", func(name string, size int64, body func(io.Writer) error) error {
		copied[name] = true
		return w.blob(name, size, body)
	})
	if err != nil {
		return err
	}
	for _, e := range instances {
		if !copied[e.Value.Saved.Name] && e.Value.Saved.Name != "" { // a spawner has unpacked it since
			e.Value, _, err = p.Store.Instances.Get(ctx, e.Key)
			if errors.Is(err, store.ErrNotFound) {
				continue
			}
			if err != nil {
				return err
			}
			e.Value.Saved = deployment.Blob{}
		}
		if err := w.instance(ctx, p, e.Value); err != nil {
			return err
		}
	}
	return p.Bus.ScanHistory(ctx, func(subject string, at time.Time, batch []byte) error {
		return w.add(entry{Kind: history, Name: subject, Time: at}, batch)
	})
}

func (w *writer) blob(name string, size int64, body func(io.Writer) error) error {
	return w.stream(entry{Kind: blob, Name: name, Size: size}, body)
}

// instance leaves out one that has no data, or was purged meanwhile, since its next call makes it anew.
func (w *writer) instance(ctx context.Context, p job.Platform, i deployment.Instance) error {
	s := saved{Instance: Restored(i, i.Saved)}
	if i.Saved.Name == "" {
		packed, err := pack(ctx, p, i)
		switch {
		case err == nil && packed.Name != "":
			if s.Saved, err = w.data(ctx, p, i, packed); err != nil {
				return err
			}
		case err == nil || !stillBound(ctx, p, i):
			return nil
		default:
			s.Node, s.Data, s.Lacking = i.Node, true, fmt.Sprintf("node %s: %.500v", i.Node, err)
		}
	}
	value, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return w.add(entry{Kind: instance, Name: i.Key()}, value)
}

// data moves what a spawner packed into the backup, under the name that it will have among the blobs.
func (w *writer) data(ctx context.Context, p job.Platform, i deployment.Instance, packed deployment.Blob) (deployment.Blob, error) {
	kept := packed
	kept.Name = DataName(i.Server)
	err := p.Store.Uploads.Send(ctx, p.Bus, packed.Name, func(_ string, size int64, body func(io.Writer) error) error {
		return w.blob(kept.Name, size, body)
	})
	_ = p.Store.Uploads.Delete(context.WithoutCancel(ctx), packed.Name) // or it expires
	return kept, err
}

// DataName is a new name for the blob with the data of one of a server's instances.
func DataName(server string) string { return path.Join(server, "data", deployment.NewID()) }

// Restored is an instance that any spawner may take, with its data in a blob. It keeps no revision, as those do not outlast a restore.
func Restored(i deployment.Instance, data deployment.Blob) deployment.Instance {
	i = i.Released()
	i.Saved, i.Variables = data, 0
	return i
}

// stillBound says yes when it cannot tell.
func stillBound(ctx context.Context, p job.Platform, i deployment.Instance) bool {
	now, _, err := p.Store.Instances.Get(ctx, i.Key())
	if err != nil {
		return !errors.Is(err, store.ErrNotFound)
	}
	return i.Bound() && now.Bound()
}

var errDown = errors.New("its spawner is not running")

// pack asks an instance's node to put its data among the uploads.
func pack(ctx context.Context, p job.Platform, i deployment.Instance) (none deployment.Blob, err error) {
	if p.Store.Gone(ctx, i.Node) {
		return none, errDown
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	msg, err := p.Bus.Conn.RequestWithContext(ctx, bus.SaveSubject(i.Node), []byte(i.Key()))
	if errors.Is(err, nats.ErrNoResponders) {
		return none, errDown
	} else if err != nil {
		return none, err
	}
	var reply bus.Saved
	err = json.Unmarshal(msg.Data, &reply)
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply.Blob, err
}
