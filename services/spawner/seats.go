package spawner

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// seat is an instance's place among its team's awake ones. It is kept through swaps and crashes.
type seat struct {
	taken   bool         // guarded by the instance's lock
	callers atomic.Int32 // that are about to use its process
}

// teamFull is why a start was not tried. It is no crash.
type teamFull struct{ error }

// occupant is an awake instance as it was seen.
type occupant struct {
	instance *instance
	process  *process
	used     time.Time
	memory   int64
}

// takeSeat makes room for the instance within its team's limits, unless it is awake already.
func (i *instance) takeSeat(ctx context.Context) error {
	i.seating.Lock()
	defer i.seating.Unlock()
	i.mu.Lock()
	server, taken := i.want, i.seat.taken
	i.mu.Unlock()
	if taken || server.Live == nil || server.Live.Release.URL != "" { // a remote server has no process
		return nil
	}
	team := i.team(ctx, server.Team)
	if limit := i.makeRoom(team, i.occupants()[team.ID], 1); limit != "" {
		return teamFull{mcp.Errorf(mcp.CodeTooMany, "%s cannot wake while every other instance is busy: %s", server.Name, team.AtLimit(limit))}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.seat.taken = true
	return nil
}

// trimTeams holds teams to limits that were lowered, or that their instances have grown past.
func (s *Spawner) trimTeams(ctx context.Context) {
	s.seating.Lock()
	defer s.seating.Unlock()
	for id, awake := range s.occupants() {
		s.makeRoom(s.team(ctx, id), awake, 0)
	}
}

// team gives the default limits for a team that cannot be read.
func (s *Spawner) team(ctx context.Context, id string) store.Team {
	if entry, err := s.teams.Get(ctx, id, 0); err == nil {
		return entry.Value
	}
	return store.Team{ID: id}
}

// occupants returns the awake instances by team, and takes back the seats of the others.
func (s *Spawner) occupants() map[string][]occupant {
	teams := map[string][]occupant{}
	for _, i := range s.all() {
		i.mu.Lock()
		if i.seat.taken = i.seat.taken && (i.current != nil || i.starting != nil); i.seat.taken {
			o := occupant{instance: i, process: i.current}
			if i.current != nil {
				o.used = i.current.used
			}
			teams[i.want.Team] = append(teams[i.want.Team], o)
		}
		i.mu.Unlock()
	}
	return teams
}

// makeRoom puts a team's idlest instances to sleep until so many more fit, or returns the limit in the way.
func (s *Spawner) makeRoom(team store.Team, awake []occupant, more int64) store.Limit {
	count, memory := int64(len(awake)), int64(0)
	if count*s.Limits.Process.Memory >= team.Limit(store.LimitMemory) { // or there is no need to measure
		for n, o := range awake {
			if o.process != nil && o.process.sandbox != nil {
				awake[n].memory = o.process.sandbox.Memory()
				memory += awake[n].memory
			}
		}
	}
	exceeded := func() store.Limit {
		switch {
		case count+more > team.Limit(store.LimitInstances):
			return store.LimitInstances
		case memory >= team.Limit(store.LimitMemory):
			return store.LimitMemory
		}
		return ""
	}
	slices.SortFunc(awake, func(a, b occupant) int { return a.used.Compare(b.used) })
	for _, o := range awake {
		if exceeded() != "" && o.instance.giveUpSeat() {
			count, memory = count-1, memory-o.memory
		}
	}
	return exceeded()
}

func (i *instance) giveUpSeat() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	p := i.current
	if p == nil || p.calls > 0 || i.seat.callers.Load() > 0 {
		return false
	}
	i.current, i.seat.taken = nil, false
	p.stopAfter(0)
	return true
}
