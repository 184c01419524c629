package spawner

import (
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	crashWindow = 5 * time.Minute
	maxCrashes  = 4
)

// crashes is an instance's recent history of dying.
type crashes struct {
	times  []time.Time
	reason string // of the last one
}

func (c *crashes) add(now time.Time, reason string) {
	c.times = slices.DeleteFunc(c.times, func(t time.Time) bool { return now.Sub(t) >= crashWindow })
	c.times = append(c.times, now)
	c.reason = reason
}

// next is the earliest time for another start.
func (c *crashes) next() time.Time {
	switch n := len(c.times); n {
	case 0:
		return time.Time{}
	case maxCrashes:
		return c.times[0].Add(crashWindow)
	default:
		pauses := [...]time.Duration{time.Second, 5 * time.Second, 15 * time.Second}
		return c.times[n-1].Add(pauses[n-1])
	}
}

// exhausted reports whether calls are refused instead of waiting for that start.
func (c *crashes) exhausted(now time.Time) bool {
	return len(c.times) == maxCrashes && now.Before(c.next())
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
	i.crashes.add(time.Now(), reason)
	if !i.crashes.exhausted(time.Now()) {
		i.wake(modern)
		return
	}
	time.AfterFunc(time.Until(i.crashes.next()), func() { // when its record stops saying crashed
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.ctx.Err() == nil {
			i.report()
		}
	})
}
