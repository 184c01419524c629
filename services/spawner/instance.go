package spawner

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// instance is one member's process of a server, through sleep, crashes and swaps. A method that uses the fields
// below mu, and does not take it, is called with it held.
type instance struct {
	*Spawner
	server, member string
	data           string // the folder behind /data
	dataIsEmpty    func() bool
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

	record       deployment.Instance
	unsaved      *write // the next one
	saving       bool
	purge        bool // the next write deletes the record and the data
	dataRecorded bool // the stored record has Data
}

func newInstance(s *Spawner, t *term, server *store.Entry[deployment.Server], record deployment.Instance) *instance {
	i := &instance{
		Spawner: s, term: t, epoch: record.Epoch, dataRecorded: record.Data,
		server: record.Server, member: record.Member, want: &server.Value, revision: server.Revision, record: record,
		data:      filepath.Join(s.dataFolder(), record.Server, record.Member),
		processes: map[*process]bool{}, waiting: map[*waiter]bool{}, listeners: map[*listener]bool{},
	}
	i.dataIsEmpty = quickIsEmpty(i.data)
	i.ctx, i.cancel = context.WithCancel(t.ctx)
	return i
}

func (i *instance) key() string { return i.server + "." + i.member }

// close takes no more calls, and stops the processes.
func (i *instance) close() {
	_ = i.calls.Drain() // it fails only if the connection has closed
	i.mu.Lock()
	defer i.mu.Unlock()
	i.cancel()
	i.vacate(0)
}

// awake returns the current process, unless there is none or it is frozen.
func (i *instance) awake() *process {
	if i.current == nil || i.current.frozen.Load() {
		return nil
	}
	return i.current
}
