package spawner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// instance is one member's process of a server, through sleep, crashes and swaps. Methods that do
// not take its lock are called with it held.
type instance struct {
	*Spawner
	server, member string
	data           string // the folder behind /data
	term           *term
	epoch          int
	tasks          sync.WaitGroup // that own a start, a process or a write of its record
	calls          *nats.Subscription
	ctx            context.Context // ends when this node lets go of the instance
	cancel         func()

	mu       sync.Mutex
	want     *deployment.Server
	revision uint64 // of want
	own      own

	current   *process          // takes new calls
	processes map[*process]bool // current, and those that are draining or stopping
	starting  *start
	seat      seat
	crashes   crashes
	waiting   map[*waiter]bool
	listeners map[*listener]bool

	arrived time.Time     // if it was placed here in this term
	packing chan struct{} // closed once a backup has its data

	record        deployment.Instance
	unsaved       *write // the next one
	saving, purge bool
	dataRecorded  bool // the stored record has Data
}

func newInstance(s *Spawner, t *term, server *store.Entry[deployment.Server], record deployment.Instance) *instance {
	i := &instance{
		Spawner: s, term: t, epoch: record.Epoch, dataRecorded: record.Data,
		server: record.Server, member: record.Member, want: &server.Value, revision: server.Revision, record: record,
		data:      filepath.Join(s.dataFolder(), record.Server, record.Member),
		processes: map[*process]bool{}, waiting: map[*waiter]bool{}, listeners: map[*listener]bool{},
	}
	i.ctx, i.cancel = context.WithCancel(t.ctx)
	return i
}

func (i *instance) key() string { return i.server + "." + i.member }

// follow makes the instance what a newer record of its server asks for.
func (i *instance) follow(entry *store.Entry[deployment.Server]) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if entry.Revision < i.revision || i.ctx.Err() != nil {
		return
	}
	was, want := i.want, i.wanted(&entry.Value)
	i.want, i.revision = want, entry.Revision
	switch {
	case want.Removed != nil:
		i.vacate(0)
	case want.Unavailable() != nil:
		i.vacate(i.Limits.DataDrain)
	case was.Unavailable() != nil || was.Restarts != want.Restarts:
		i.swap(i.Limits.DataDrain)
	case was.Live.Since != want.Live.Since:
		i.swap(i.Limits.Drain)
	case !slices.Equal(was.Hidden, want.Hidden):
		i.announce(mcp.ToolsChanged)
	}
	i.report()
}

// swap has new calls go to a new process, while the old one finishes those that it has.
func (i *instance) swap(drain time.Duration) {
	if !i.inUse() {
		i.vacate(drain)
		return
	}
	awake, modern := i.starting != nil || i.current != nil && !i.current.frozen.Load(), i.current != nil && i.current.peer.Modern()
	i.crashes = crashes{}
	i.retire(drain)
	if awake && i.lacking() == nil {
		i.wake(modern)
	}
	i.announce(mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged)
}

// inUse is false for a member's instance of a shared server, and the other way round.
func (i *instance) inUse() bool {
	return i.want.Live.Settings.Shared == (i.member == deployment.Everyone)
}

// vacate leaves the instance with no process and no listener.
func (i *instance) vacate(drain time.Duration) {
	i.crashes = crashes{}
	i.retire(drain)
	for l := range i.listeners {
		l.end()
	}
}

// retire calls off a start, and stops each process once its calls are done or the drain is over.
func (i *instance) retire(drain time.Duration) {
	if i.starting != nil {
		i.starting.cancel()
	}
	i.current = nil
	for p := range i.processes {
		i.drain(p, drain)
	}
}

func (i *instance) drain(p *process, limit time.Duration) {
	if p.calls == 0 {
		limit = 0
	}
	p.stopAfter(limit)
}

func (i *instance) close() {
	_ = i.calls.Drain() // it fails only if the connection has closed
	i.mu.Lock()
	defer i.mu.Unlock()
	i.cancel()
	i.vacate(0)
}

// acquire returns a process that suits the client, starting one if need be. It stays until release.
func (i *instance) acquire(ctx context.Context, client mcp.Client, m mcp.Message) (*process, error) {
	i.seat.callers.Add(1)
	defer i.seat.callers.Add(-1)
	var tier deployment.InstanceState // that it is woken from
	for began := time.Now(); ; {
		i.mu.Lock()
		p, started, err := i.choose(client, m)
		if p != nil {
			if p.frozen.Load() {
				tier = deployment.Frozen
			}
			i.use(p)
		}
		i.mu.Unlock()
		if p != nil && tier != "" {
			i.observeWake(tier, began)
		}
		if started == nil {
			return p, err
		}
		tier = deployment.Dormant
		if err := started.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (i *instance) choose(client mcp.Client, m mcp.Message) (*process, *start, error) {
	if i.ctx.Err() != nil || !i.term.holds() {
		return nil, nil, relay.ErrRefused
	}
	for p := range i.processes {
		if client.Modern && p.peer.Awaits(m) {
			return p, nil, nil
		}
	}
	if err := i.want.Unavailable(); err != nil {
		return nil, nil, err
	}
	if err := i.lacking(); err != nil {
		return nil, nil, err
	}
	if p := i.current; p != nil && p.suits(client) {
		return p, nil, nil
	}
	if i.crashes.exhausted(time.Now()) {
		return nil, nil, fmt.Errorf("%s crashed %d times in %v; it is tried again in %v, or on slipway restart %[1]s. Last time %[5]s",
			i.want.Name, maxCrashes, crashWindow, time.Until(i.crashes.next()).Round(time.Second), i.crashes.reason)
	}
	if i.current != nil {
		i.retire(i.Limits.Drain)
	}
	return nil, i.wake(client.Modern), nil
}

func (i *instance) use(p *process) {
	if p.calls++; p.frozen.Load() {
		i.thaw(p)
	}
}

// release ends a use of a process. Only work counts against its idleness.
func (i *instance) release(p *process, work bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if work {
		p.used = time.Now()
	}
	if p.calls--; p.calls == 0 && p != i.current {
		p.stopAfter(0)
	}
}

// exited notes the end of a process.
func (i *instance) exited(p *process) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.processes[p] {
		return
	}
	delete(i.processes, p)
	if p == i.current {
		i.current = nil
		if i.ctx.Err() == nil && (p.Exit().Code != 0 || p.calls > 0) { // a server may leave by itself when it is idle
			i.crashed(p.crashCause(), p.epitaph, p.peer.Modern())
		}
	}
	if p.announced.Load() && i.current == nil && i.starting == nil { // its lists are the catalog's again
		i.announce(mcp.ToolsChanged, mcp.PromptsChanged)
	}
	i.report()
}

// crashed starts the instance again after a pause, unless that has been tried too often.
func (i *instance) crashed(cause, reason string, modern bool) {
	i.Metrics.Restarts.WithLabelValues(cause).Inc()
	i.Log.Warn("an instance crashed", "server", i.want.Name, "member", i.member)
	if i.crashes.add(time.Now(), reason); !i.crashes.exhausted(time.Now()) {
		i.wake(modern)
		return
	}
	time.AfterFunc(time.Until(i.crashes.next()), func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.ctx.Err() == nil {
			i.report()
		}
	})
}
