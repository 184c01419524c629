package spawner

import (
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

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
	case want.Unavailable() != nil: // stopped
		i.vacate(i.Limits.DataDrain)
	case was.Unavailable() != nil, was.Restarts != want.Restarts: // started or restarted
		i.swap(i.Limits.DataDrain)
	case was.Live.Since != want.Live.Since: // another release, or other settings
		i.swap(i.Limits.Drain)
	case !slices.Equal(was.Hidden, want.Hidden):
		i.announce(mcp.ToolsChanged)
	}
	i.report()
}

// swap has new calls go to a new process, while the old one finishes those that it has. They wait for the new one's
// handshake, in acquire. An instance that was asleep stays so until its next call.
func (i *instance) swap(drain time.Duration) {
	if !i.inUse() {
		i.vacate(drain)
		return
	}
	wasAwake := i.awake() != nil || i.starting != nil
	wasModern := i.current != nil && i.current.peer.Modern()

	i.retire(drain)
	i.crashes = crashes{}
	if wasAwake && i.lacking() == nil {
		i.wake(wasModern)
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
		if p.calls == 0 {
			p.stop()
		} else {
			p.stopAfter(drain)
		}
	}
}
