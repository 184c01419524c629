package spawner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

const maxFiles = 1 << 20

// directory is a release, unpacked. Each layer has a volume of its own, which other releases of the
// server share, unless the tree has to be whole.
type directory struct {
	volumes []*volume
	release func()
}

// content says what a volume holds.
type content struct {
	layers   []deployment.Layer
	writable []string
	data     string // where the writable paths lead
}

type volume struct {
	*sandbox.Volume
	content
	filled   sync.Mutex // held while the volume is filled
	inMemory int64

	// Guarded by the lock of directories.
	users      int
	used       time.Time
	deployment string // the last that used it
}

func (c content) key() string {
	key := fmt.Sprintf("%q %s", c.writable, c.data)
	for _, layer := range c.layers {
		key += layer.Digest
	}
	return key
}

func (c content) size() (size int64) {
	for _, layer := range c.layers {
		size += layer.Bytes
	}
	return size
}

// within reports whether a release is made of these layers, among others.
func (c content) within(release deployment.Release) bool {
	return !slices.ContainsFunc(c.layers, func(layer deployment.Layer) bool {
		return !slices.ContainsFunc(release.Layers, func(l deployment.Layer) bool { return l.Digest == layer.Digest })
	})
}

// contents divides a release among volumes. Only a sandbox can lay one over another.
func contents(release deployment.Release, isolated bool, data string) []content {
	whole := content{layers: release.Layers}
	if len(release.Writable) > 0 {
		whole.writable, whole.data = release.Writable, data
		if isolated {
			whole.data = dataPath
		}
	}
	if !isolated || len(release.Writable) > 0 {
		return []content{whole}
	}
	var apart []content
	for _, layer := range release.Layers {
		apart = append(apart, content{layers: []deployment.Layer{layer}})
	}
	return apart
}

func (d *directory) mounts() []sandbox.Mount {
	mounts := []sandbox.Mount{{Source: d.volumes[0].Path, Target: appPath}}
	for _, v := range d.volumes[1:] {
		for _, folder := range v.layers[0].Paths {
			mounts = append(mounts, sandbox.Mount{Within: v.Path, Source: filepath.FromSlash(folder), Target: path.Join(appPath, folder)})
		}
	}
	return mounts
}

// fill mounts and unpacks the volume, unless that has been done.
func (v *volume) fill(ctx context.Context, ds *directories, folder string) error {
	cfg := ds.cfg
	v.filled.Lock()
	defer v.filled.Unlock()
	if v.Volume != nil {
		return nil
	}
	mounted, err := cfg.Sandbox.Volume(filepath.Join(folder, deployment.NewID()), cfg.Limits.Release)
	if err != nil {
		return err
	}
	for _, layer := range v.layers {
		if err == nil {
			err = cfg.Store.Blobs.Get(ctx, layer.Name, func(r io.Reader) error {
				return archive.Unpack(ctx, r, mounted.Root, archive.Limits{Bytes: cfg.Limits.Release, Files: maxFiles})
			})
		}
	}
	if err == nil {
		err = linkWritable(mounted.Root, v.writable, v.data)
	}
	if err != nil {
		if mounted.Full() {
			err = overQuota("the release", mounted.Root.FS(), cfg.Limits.Release)
		}
		return errors.Join(fmt.Errorf("cannot unpack the release: %w", err), mounted.Close())
	}
	v.Volume = mounted
	if mounted.InMemory() {
		v.inMemory = mounted.Used()
		ds.inMemory.Add(v.inMemory)
	}
	return nil
}
