package spawner

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// seat is an instance's place among its team's awake ones. It is kept through swaps and crashes.
type seat struct {
	taken   bool         // guarded by the instance's lock
	callers atomic.Int32 // that are about to use its process
}

// teamFull is why a start was not tried. It is no crash.
type teamFull struct{ error }

// seatTries is how often a start looks for a seat. Two spawners that want the last one at once each count the other.
const seatTries = 3

// occupant is an awake instance as it was seen.
type occupant struct {
	Key    string    `json:"key"`
	Used   time.Time `json:"used"`
	Memory int64     `json:"memory"`
	peer   string    // the run that holds it, unless that is this one
}

// takeSeat makes room for the instance within its team's limits, unless it is awake already.
func (i *instance) takeSeat(ctx context.Context) error {
	for try := 1; ; try++ {
		contested, err := i.trySeat(ctx)
		if err == nil || !contested || try == seatTries {
			return err
		}
		wait.For(ctx, rand.N(50*time.Millisecond)) //nolint:gosec // it only breaks a tie
	}
}

// trySeat takes the seat before it counts, so that of two spawners at least one sees the other's.
func (i *instance) trySeat(ctx context.Context) (contested bool, err error) {
	i.seating.Lock()
	defer i.seating.Unlock()
	i.mu.Lock()
	server, taken := i.want, i.seat.taken
	needed := server.Live != nil && server.Live.Release.URL == "" // a remote server has no process
	i.seat.taken = taken || needed
	i.mu.Unlock()
	if taken || !needed {
		return false, nil
	}
	team := i.team(ctx, server.Team)
	awake := i.everyOccupant(ctx, []string{team.ID})[team.ID]
	awake = slices.DeleteFunc(awake, func(o occupant) bool { return o.Key == i.key() })
	limit := i.makeRoom(ctx, team, awake, 1)
	if limit == "" {
		return false, nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.seat.taken = false
	contested = slices.ContainsFunc(awake, func(o occupant) bool { return o.peer != "" })
	err = mcp.Errorf(mcp.CodeTooMany, "%s cannot wake while every other instance is busy: %s", server.Name, team.AtLimit(limit))
	return contested, teamFull{err}
}

// trimTeams holds teams to limits that were lowered, or that their instances have grown past.
func (s *Spawner) trimTeams(ctx context.Context) {
	teams := slices.Collect(maps.Keys(s.seated()))
	if len(teams) == 0 {
		return
	}
	for id, awake := range s.everyOccupant(ctx, teams) {
		// One that is starting may only be asking for a seat, and makes its own room.
		s.makeRoom(ctx, s.team(ctx, id), slices.DeleteFunc(awake, func(o occupant) bool { return o.Used.IsZero() }), 0)
	}
}

// team gives the default limits for a team that cannot be read.
func (s *Spawner) team(ctx context.Context, id string) store.Team {
	if entry, err := s.teams.Get(ctx, id, 0); err == nil {
		return entry.Value
	}
	return store.Team{ID: id}
}

// seated returns the awake instances by team, and takes back the seats of the others.
func (s *Spawner) seated() map[string][]*instance {
	teams := map[string][]*instance{}
	for _, i := range s.all() {
		i.mu.Lock()
		if i.current == nil && i.starting == nil {
			i.seat.taken = false
		}
		if i.seat.taken {
			teams[i.want.Team] = append(teams[i.want.Team], i)
		}
		i.mu.Unlock()
	}
	return teams
}

// occupantsOf returns what some teams have awake on this node.
func (s *Spawner) occupantsOf(ctx context.Context, teams []string) map[string][]occupant {
	seated, awake := s.seated(), map[string][]occupant{}
	for _, id := range teams {
		// Memory is read only if the team could have reached its limit.
		measure := !s.Alone || int64(len(seated[id]))*s.Limits.Process.Memory >= s.team(ctx, id).Limit(store.LimitMemory)
		for _, i := range seated[id] {
			o := occupant{Key: i.key()}
			i.mu.Lock()
			p := i.current
			if p != nil {
				o.Used = p.used
			}
			i.mu.Unlock()
			if measure && p != nil && p.sandbox != nil {
				o.Memory = p.sandbox.Memory()
			}
			awake[id] = append(awake[id], o)
		}
	}
	return awake
}

// everyOccupant returns what some teams have awake on all the nodes that answer.
func (s *Spawner) everyOccupant(ctx context.Context, teams []string) map[string][]occupant {
	awake := s.occupantsOf(ctx, teams)
	for peer, theirs := range askAll[map[string][]occupant](ctx, s, occupying, teams) {
		for id, occupants := range theirs {
			for _, o := range occupants {
				o.peer = peer
				awake[id] = append(awake[id], o)
			}
		}
	}
	return awake
}

// makeRoom puts a team's idlest instances to sleep until so many more fit, or returns the limit in the way.
func (s *Spawner) makeRoom(ctx context.Context, team store.Team, awake []occupant, more int64) store.Limit {
	count, memory := int64(len(awake)), int64(0)
	for _, o := range awake {
		memory += o.Memory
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
	slices.SortFunc(awake, func(a, b occupant) int { return a.Used.Compare(b.Used) })
	for _, o := range awake {
		if exceeded() != "" && s.unseat(ctx, o) {
			count--
			memory -= o.Memory
		}
	}
	return exceeded()
}

func (s *Spawner) unseat(ctx context.Context, o occupant) bool {
	if o.peer == "" {
		return s.yield(ctx, o.Key)
	}
	yielded, _ := ask[bool](ctx, s, o.peer, yielding, o.Key) // one that does not answer keeps its seat
	return yielded
}

// yield puts an instance to sleep unless it is busy, and reports whether its seat is free.
func (s *Spawner) yield(_ context.Context, key string) bool {
	i := s.held(key)
	if i == nil {
		return true
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if p := i.current; p != nil && p.calls == 0 && i.seat.callers.Load() == 0 {
		i.current = nil
		i.seat.taken = false
		p.stop()
	}
	return !i.seat.taken
}
