package spawner

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// directories keeps releases unpacked: those in use, and within a budget, those that are live or
// about to be. Any other comes back from the store when it is needed.
type directories struct {
	cfg     Config
	root    string
	closing sync.WaitGroup
	// inMemory is the bytes of the volumes that are on a tmpfs.
	inMemory atomic.Int64

	mu      sync.Mutex
	shelves map[string]*shelf // by server
}

// shelf is one server's volumes.
type shelf struct {
	folder   string
	server   *deployment.Server
	revision uint64
	passed   string // the deployment that last passed the gate here
	volumes  map[string]*volume
}

func newDirectories(cfg Config) *directories {
	return &directories{cfg: cfg, root: filepath.Join(cfg.Dir, "deployments"), shelves: map[string]*shelf{}}
}

// open returns a release's directory, which stays until it is released.
func (ds *directories) open(ctx context.Context, server *deployment.Server, pointer *deployment.Pointer, data string) (*directory, error) {
	ds.mu.Lock()
	s := ds.shelves[server.ID]
	if s == nil {
		s = &shelf{folder: filepath.Join(ds.root, server.Team, server.ID), server: server, volumes: map[string]*volume{}}
		ds.shelves[server.ID] = s
	}
	d := &directory{}
	result := "hit"
	for _, c := range contents(pointer.Release, ds.cfg.Sandbox.Isolated(), data) {
		v := s.volumes[c.key()]
		if v == nil {
			v = &volume{content: c}
			s.volumes[c.key()] = v
			result = "miss"
		}
		v.users++
		v.deployment = max(v.deployment, pointer.Deployment)
		d.volumes = append(d.volumes, v)
	}
	ds.mu.Unlock()
	ds.cfg.Metrics.Cache.WithLabelValues(releaseCache, result).Inc()
	d.release = func() { ds.release(s, d) }

	var filling errgroup.Group
	for _, v := range d.volumes {
		filling.Go(func() error { return v.fill(ctx, ds, s.folder) })
	}
	if err := filling.Wait(); err != nil {
		d.release()
		return nil, err
	}
	return d, nil
}

func (ds *directories) release(s *shelf, d *directory) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for _, v := range d.volumes {
		v.users--
		v.used = time.Now()
	}
	ds.sweep(s, s.obsolete)
}

// keepFor spares the volumes of a deployment that has passed the gate, until it is live or outdated.
func (ds *directories) keepFor(server, deployment string) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if s := ds.shelves[server]; s != nil {
		s.passed = deployment
	}
}

// follow drops the volumes that a server's newer record has no use for.
func (ds *directories) follow(entry *store.Entry[deployment.Server]) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if s := ds.shelves[entry.Key]; s != nil && entry.Revision > s.revision {
		s.server, s.revision = &entry.Value, entry.Revision
		ds.sweep(s, s.obsolete)
	}
}

func (s *shelf) obsolete(v *volume) bool {
	if v.Volume == nil || s.server.Removed != nil {
		return true
	}
	live := s.server.Live != nil && v.within(s.server.Live.Release) && (v.data == "" || v.data == dataPath)
	aboutToBe := v.deployment == s.passed && s.passed == s.server.Newest
	return !live && !aboutToBe
}

// sweep drops those of a shelf's unused volumes that are unwanted.
func (ds *directories) sweep(s *shelf, unwanted func(*volume) bool) {
	for key, v := range s.volumes {
		if v.users > 0 || !unwanted(v) {
			continue
		}
		delete(s.volumes, key)
		if v.Volume == nil {
			continue
		}
		ds.inMemory.Add(-v.inMemory)
		removed := s.server.Removed != nil
		ds.closing.Go(func() {
			if err := v.Close(); err != nil {
				ds.cfg.Log.Warn("a directory was left behind", "path", v.Path, "error", err)
			}
			if removed {
				_ = os.Remove(s.folder) // it goes with the last volume
			}
		})
	}
	if len(s.volumes) == 0 {
		delete(ds.shelves, filepath.Base(s.folder))
	}
}

// trim drops the least recently used volumes until the rest are within a budget.
func (ds *directories) trim(budget int64) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	var unused []*volume
	for _, s := range ds.shelves {
		for _, v := range s.volumes {
			budget -= v.size()
			if v.users == 0 {
				unused = append(unused, v)
			}
		}
	}
	slices.SortFunc(unused, func(a, b *volume) int { return a.used.Compare(b.used) })
	dropped := map[*volume]bool{}
	for _, v := range unused {
		if budget < 0 {
			dropped[v] = true
			budget += v.size()
		}
	}
	for _, s := range ds.shelves {
		ds.sweep(s, func(v *volume) bool { return dropped[v] })
	}
}

// close drops every volume. No process may be left.
func (ds *directories) close() {
	ds.mu.Lock()
	for _, s := range ds.shelves {
		ds.sweep(s, func(*volume) bool { return true })
	}
	ds.mu.Unlock()
	ds.closing.Wait()
}
