package spawner

import "time"

// watch puts a process to sleep as it idles, and tells the instance when it has gone.
func (i *instance) watch(p *process) {
	for {
		select {
		case <-time.After(i.rest(p)):
		case <-p.thawed:
		case <-p.gone:
			i.exited(p)
			return
		}
	}
}

// rest freezes or stops a process that has idled long enough, and returns when to look again.
func (i *instance) rest(p *process) time.Duration {
	i.mu.Lock()
	defer i.mu.Unlock()
	freezeAfter, dormantAfter := i.Limits.FreezeAfter, i.Limits.DormantAfter
	idle := time.Since(p.used)
	switch {
	case p != i.current:
		return dormantAfter
	case p.calls > 0:
		return min(freezeAfter, dormantAfter)
	case idle >= dormantAfter:
		i.current = nil
		p.stop()
		return dormantAfter
	case idle < freezeAfter:
		return min(freezeAfter, dormantAfter) - idle
	}
	if !p.frozen.Load() && p.remote == nil && i.Sandbox.HasCgroups() {
		if err := p.Freeze(); err != nil {
			i.Log.Warn("an idle instance was not frozen", "server", i.want.Name, "error", err)
			_ = p.Thaw() // in case part of it was
		} else {
			p.frozen.Store(true)
			i.report()
		}
	}
	return dormantAfter - idle
}

func (i *instance) thaw(p *process) {
	if err := p.Thaw(); err != nil {
		p.abort("it could not be thawed: " + err.Error())
	}
	p.frozen.Store(false)
	select {
	case p.thawed <- struct{}{}:
	default:
	}
	i.report()
}

// idleSince is when the instance's process last worked, if it has one with no call in flight.
func (i *instance) idleSince() (time.Time, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.current == nil || i.current.calls > 0 {
		return time.Time{}, false
	}
	return i.current.used, true
}

// evict makes the instance dormant now, unless it has a call in flight.
func (i *instance) evict() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if p := i.current; p != nil && p.calls == 0 {
		i.current = nil
		p.stop()
	}
}
