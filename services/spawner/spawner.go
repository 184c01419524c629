// Package spawner runs releases. It gates each new one, and it starts, swaps, freezes and stops the
// instances that it holds, so that they follow their server's record.
package spawner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

const gateWorkers = 4

// Config is what a spawner needs.
type Config struct {
	job.Platform
	Sandbox   *sandbox.Host
	Toolchain *toolchain.Toolchain
	Dir       string // the data folder
	KeyFile   string // to the secrets
	Limits    Limits
	// Alone says that no other spawner can join, so that this one need not stop its processes when the store stalls.
	Alone bool
	// Machine is what releases must have been built for, as linux/amd64. It is this one if empty.
	Machine string
}

// Spawner is the service.
type Spawner struct {
	Config
	node        string
	began       time.Time // tells this run from the node's others
	lease       time.Duration
	peers       sync.Map // the runs of the other spawners, by node
	records     *store.Mirror[deployment.Instance]
	placements  singleflight.Group
	assigning   sync.Mutex
	taking      sync.Mutex // held while the holder of a folder is decided
	fences      *fences
	key         *access.SecretsKey
	servers     *store.Mirror[deployment.Server]
	members     *store.Mirror[store.Member]
	variables   *store.Mirror[deployment.Variables]
	teams       *store.Mirror[store.Team]
	seating     sync.Mutex // taken before any other lock
	directories *directories
	relay       *relay.Listener
	// tasks are the goroutines that own a process, a directory or a write to the store.
	tasks sync.WaitGroup
	// sandboxed has the folder behind /data of every *process, those at the gate or draining included.
	sandboxed sync.Map

	mu        sync.Mutex
	term      *term                           // none while it takes no instances
	instances map[string]map[string]*instance // by server, then member
}

// New reads or makes the node's id and the secrets key, and clears what an earlier run left.
func New(ctx context.Context, cfg Config) (*Spawner, error) {
	s := &Spawner{Config: cfg, began: time.Now(), instances: map[string]map[string]*instance{}}
	s.servers = cfg.Store.Servers.Mirror(s.changed)
	s.members = cfg.Store.Members.Mirror(s.memberChanged)
	s.variables = cfg.Store.Variables.Mirror(s.variablesChanged)
	s.teams = cfg.Store.Teams.Mirror(nil)
	s.records = cfg.Store.Instances.Mirror(s.recordChanged)
	s.Machine = cmp.Or(cfg.Machine, thisMachine)
	s.fences = newFences(s.servers, cfg.Metrics.Denied.WithLabelValues(runPhase))
	s.directories = newDirectories(cfg)
	err := errors.Join(os.RemoveAll(s.directories.root), os.RemoveAll(s.gateFolder()), os.RemoveAll(s.filesFolder()), os.RemoveAll(s.unpackingFolder()))
	if err == nil {
		s.lease, err = cfg.Store.Lease(ctx)
	}
	if err == nil {
		s.node, err = nodeID(filepath.Join(cfg.Dir, "node"))
	}
	if err == nil {
		s.key, err = access.LoadSecretsKey(ctx, cfg.Store, cfg.KeyFile)
	}
	if err == nil {
		s.openMetrics()
	}
	return s, err
}

// Run serves until ctx ends, and returns once every process has ended and every directory is gone.
func (s *Spawner) Run(ctx context.Context) error {
	rotations, err := s.Bus.Conn.QueueSubscribeSync(bus.RotateSubject, "spawners")
	if err != nil {
		return err
	}
	stopAnswering, err := s.answerPeers(ctx)
	defer stopAnswering()
	if err != nil {
		return err
	}
	s.relay = relay.NewListener(s.Bus)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.servers.Run(running) })
	group.Go(func() error { return s.teams.Run(running) })
	group.Go(func() error { return s.members.Run(running) })
	for range gateWorkers {
		group.Go(func() error { return s.workGate(running) })
	}
	group.Go(func() error { return s.variables.Run(running) })
	group.Go(func() error { return s.rotateKeys(running, rotations) })
	group.Go(func() error { return s.watchPeers(running) })
	group.Go(func() error { return s.records.Run(running) })
	group.Go(func() error { return s.holdLease(running) })
	group.Go(func() error { s.fences.save(running, s.Store.Traffic); return nil })
	group.Go(func() error { s.patrol(running); return nil })
	err = group.Wait()

	s.tasks.Wait()
	s.relay.Close()
	s.directories.close()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// changed has a server's fence, instances and directories follow its record.
func (s *Spawner) changed(entry store.Entry[deployment.Server]) {
	s.fences.of(entry.Key)
	if entry.Deleted {
		entry.Value.Removed = &deployment.Removal{}
	}
	s.mu.Lock()
	instances := slices.Collect(maps.Values(s.instances[entry.Key]))
	s.mu.Unlock()
	for _, i := range instances {
		i.follow(&entry)
	}
	s.directories.follow(&entry)
}
