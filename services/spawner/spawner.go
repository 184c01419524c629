// Package spawner runs releases. It gates each new one, and it starts, swaps, freezes and stops the
// instances that it holds, so that they follow their server's record.
//
// Start with call.go, for what happens to a client's message, and swap.go, for how an instance follows the record.
package spawner

import (
	"cmp"
	"context"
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
	node  string
	began time.Time // tells this run from the node's others
	lease time.Duration
	peers sync.Map // the runs of the other spawners, by node

	servers   *store.Mirror[deployment.Server]
	records   *store.Mirror[deployment.Instance]
	members   *store.Mirror[store.Member]
	variables *store.Mirror[deployment.Variables]
	teams     *store.Mirror[store.Team]

	key         *access.SecretsKey
	fences      *fences
	directories *directories
	relay       *relay.Listener

	placements singleflight.Group
	assigning  sync.Mutex // held while a node is chosen for an instance
	taking     sync.Mutex // held while the holder of a folder is decided
	seating    sync.Mutex // held while an instance looks for a seat; taken before any other lock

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
	s.servers = store.NewMirror(cfg.Store.Servers, s.serverChanged)
	s.members = store.NewMirror(cfg.Store.Members, s.memberChanged)
	s.variables = store.NewMirror(cfg.Store.Variables, s.variablesChanged)
	s.teams = store.NewMirror(cfg.Store.Teams, nil)
	s.records = store.NewMirror(cfg.Store.Instances, s.recordChanged)
	s.Machine = cmp.Or(cfg.Machine, thisMachine)
	s.fences = newFences(s.servers, cfg.Metrics.Denied.WithLabelValues(runPhase))
	s.directories = newDirectories(cfg)
	for _, leftover := range []string{s.directories.root, s.gateFolder(), s.filesFolder(), s.unpackingFolder()} {
		if err := os.RemoveAll(leftover); err != nil {
			return nil, err
		}
	}
	var err error
	if s.lease, err = cfg.Store.Lease(ctx); err != nil {
		return nil, err
	}
	if s.node, err = nodeID(filepath.Join(cfg.Dir, "node")); err != nil {
		return nil, err
	}
	if s.key, err = access.LoadSecretsKey(ctx, cfg.Store, cfg.KeyFile); err != nil {
		return nil, err
	}
	s.openMetrics()
	return s, nil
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
	for _, run := range []func(context.Context) error{
		s.servers.Run, s.teams.Run, s.members.Run, s.variables.Run, s.records.Run, s.watchPeers, s.holdLease,
	} {
		group.Go(func() error { return run(running) })
	}
	for range gateWorkers {
		group.Go(func() error { return s.workGate(running) })
	}
	group.Go(func() error { return s.rotateKeys(running, rotations) })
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

// serverChanged has a server's fence, instances and directories follow its record.
func (s *Spawner) serverChanged(entry store.Entry[deployment.Server]) {
	s.fences.of(entry.Key) // which puts its rules in force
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
