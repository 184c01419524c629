package spawner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// saveData stores an instance's /data among the uploads, for a backup.
func (s *Spawner) saveData(ctx context.Context, key string) bus.Saved {
	if record, _, err := s.Store.Instances.Get(ctx, key); err == nil && record.Node == s.node {
		if t := s.currentTerm(); t != nil {
			_ = s.serve(ctx, t, record) // in case it is not taken up yet; if this fails it is not held
		}
	}
	i := s.held(key)
	if i == nil {
		return bus.Saved{Error: "node " + s.node + " does not hold the instance; try again"}
	}
	blob, err := i.pack(ctx)
	if err != nil {
		return bus.Saved{Error: err.Error()}
	}
	return bus.Saved{Blob: blob}
}

func (i *instance) pack(ctx context.Context) (none deployment.Blob, err error) {
	record, resume, err := i.holdStill(ctx)
	if err != nil {
		return none, err
	}
	defer resume()
	write := func(w io.Writer) error {
		data, err := os.OpenRoot(i.data)
		if err != nil {
			return err
		}
		defer data.Close()
		// A process may pass its quota before it is killed, but not by a sparse file of any size.
		_, err = archive.PackExact(ctx, w, data, archive.Limits{Bytes: 4 * i.Limits.Data, Files: math.MaxInt})
		return err
	}
	if record.Saved.Name != "" {
		write = func(w io.Writer) error {
			return i.Store.Blobs.Get(ctx, record.Saved.Name, func(r io.Reader) error { _, err := io.Copy(w, r); return err })
		}
	} else if err := i.checkData(record); err != nil || isEmpty(i.data) {
		return none, err
	}
	return i.Store.Uploads.Put(ctx, "saved", write)
}

// holdStill keeps /data as it is until resume: no process starts, and those that can be are frozen. Calls wait.
func (i *instance) holdStill(ctx context.Context) (_ deployment.Instance, resume func(), _ error) {
	i.mu.Lock()
	for i.starting != nil || i.packing != nil {
		busy := i.packing
		if busy == nil {
			busy = i.starting.done
		}
		i.mu.Unlock()
		select {
		case <-busy:
		case <-ctx.Done():
			return deployment.Instance{}, nil, ctx.Err()
		}
		i.mu.Lock()
	}
	defer i.mu.Unlock()
	i.packing = make(chan struct{})
	processes := slices.Collect(maps.Keys(i.processes))
	for _, p := range processes {
		i.use(p)
		_ = p.Freeze() // without cgroups it is packed as it runs
	}
	return i.record, func() {
		for _, p := range processes {
			_ = p.Thaw()
			i.release(p, false)
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		close(i.packing)
		i.packing = nil
	}, nil
}

// checkData refuses to take a folder that has vanished for an empty one.
func (i *instance) checkData(record deployment.Instance) error {
	if _, err := os.Stat(i.data); record.Bound() && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("its data is missing from node %s; put %s back there, or create it empty to do without", i.node, i.data)
	}
	return nil
}

// claimData readies /data for a process, unpacking a backup if there is one. It then writes the record, which fails if
// the instance has been taken from this node, and fails any attempt to take it that is under way.
func (i *instance) claimData(ctx context.Context) error {
	i.mu.Lock()
	record, packing := i.record, i.packing
	i.mu.Unlock()
	if packing != nil {
		<-packing
	}
	if err := i.checkData(record); err != nil {
		return err
	}
	saved := record.Saved.Name
	if saved != "" {
		if err := i.unpack(ctx, saved); err != nil {
			return fmt.Errorf("cannot unpack its data from the backup: %w", err)
		}
	}
	return i.commit(ctx, func(record *deployment.Instance) {
		record.Awake = true
		record.Data = record.Data || saved != ""
		record.Saved = deployment.Blob{} // control then collects the blob
	})
}

func (s *Spawner) unpackingFolder() string { return filepath.Join(s.Dir, "unpacking") }

// unpack makes a blob the instance's /data, whole and on disk, or not at all.
func (i *instance) unpack(ctx context.Context, blob string) error {
	folder := filepath.Join(i.unpackingFolder(), deployment.NewID())
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.MkdirAll(filepath.Dir(i.data), 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }() // or the next run does
	err := i.Store.Blobs.Get(ctx, blob, func(r io.Reader) error {
		root, err := os.OpenRoot(folder)
		if err != nil {
			return err
		}
		defer root.Close()
		return archive.UnpackExact(ctx, r, root, archive.Limits{Bytes: math.MaxInt64 / 4, Files: 16 * maxFiles})
	})
	if err == nil {
		err = errors.Join(i.Sandbox.Grant(folder), i.setAside(i.server, i.member))
	}
	if err == nil {
		err = os.Rename(folder, i.data)
	}
	if err != nil {
		return err
	}
	return flush(i.data)
}
