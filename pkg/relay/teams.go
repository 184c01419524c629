package relay

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// teams is a client's copy of the teams, and how fast each has been calling.
type teams struct {
	mirror *store.Mirror[store.Team]
	rates  sync.Map // team id to *rate.Limiter
}

func (t *teams) get(id string) store.Team {
	if entry := t.mirror.Peek(id); entry != nil {
		return entry.Value
	}
	return store.Team{ID: id}
}

// allow lets a team make a second's worth of calls at once.
func (t *teams) allow(team store.Team, now time.Time) bool {
	limit := int(team.Limit(store.LimitCalls))
	known, _ := t.rates.Load(team.ID)
	limiter, ok := known.(*rate.Limiter)
	if !ok || limiter.Burst() != limit {
		limiter = rate.NewLimiter(rate.Limit(limit), limit)
		t.rates.Store(team.ID, limiter)
	}
	return limiter.AllowN(now, 1)
}
