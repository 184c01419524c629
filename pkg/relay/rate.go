package relay

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// teams is a client's copy of the teams, and how fast each has been calling.
type teams struct {
	mirror *store.Mirror[store.Team]
	stop   func()
	rates  sync.Map // team id to *rate.Limiter
}

// watchTeams returns once it has every team. It must be stopped.
func watchTeams(s *store.Store) (*teams, error) {
	t := &teams{mirror: s.Teams.Mirror(nil)}
	var err error
	t.stop, err = watch(t.mirror)
	return t, err
}

// watch returns once a mirror has every record, and keeps it current until stop.
func watch[T any](mirror *store.Mirror[T]) (stop func(), err error) {
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- mirror.Run(ctx) }()
	select {
	case <-mirror.Ready():
	case err = <-ended:
		stop()
	}
	return stop, err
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

// admit says why a message is not sent on. What a client needs to connect, or to end a call, is not counted.
func (c *Client) admit(token *store.Token, team store.Team, server *deployment.Server, m mcp.Message, now time.Time) error {
	if err := cmp.Or(Admit(token, server), checkHidden(server, m)); err != nil {
		return err
	}
	if m.IsRequest() && m.Method != mcp.Listen && !mcp.Remembered(m) && !c.teams.allow(team, now) {
		return mcp.Errorf(mcp.CodeTooMany, "too many calls in a second, so try again shortly: %s", team.AtLimit(store.LimitCalls))
	}
	return nil
}
