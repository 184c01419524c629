package job

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	// turnEvery is how long a build stays out of the queue while its team is at its limit.
	turnEvery = time.Second
	// giveWay is how long it first stays out to let others be seen. NATS prefers what it has delivered before, so the time
	// doubles with each delivery, until workers get through even a large burst.
	giveWay      = 25 * time.Millisecond
	maxDoublings = 8
)

// later is the error of a job that is to stay out of the queue for a time.
type later time.Duration

func (l later) Error() string { return "the job is put off by " + time.Duration(l).String() }

// takeTurn puts a build off if its team is at its limit. So it does if the team is building
// already and the queue holds jobs that no worker has seen, which may be another team's.
func (p Platform) takeTurn(ctx context.Context, msg jetstream.Msg) error {
	key := string(msg.Data())
	d, _, err := p.Store.Deployments.Get(ctx, key)
	if err != nil || d.Job != deployment.Build {
		return unlessMissing(err)
	}
	team, _, err := p.Store.Teams.Get(ctx, d.Team)
	if err != nil {
		return unlessMissing(err)
	}
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	for {
		building, revision, err := p.building(ctx, team.ID)
		switch {
		case err != nil || slices.Contains(building, key):
			return err
		case int64(len(building)) >= team.Limit(store.LimitBuilds):
			if meta.NumDelivered == 1 {
				log := p.Bus.WriteLog(bus.BuildLog(d.Server, d.ID))
				log.Printf("waiting for another build to end: %s", team.AtLimit(store.LimitBuilds))
				_ = log.Close() // a log is best effort
			}
			return later(turnEvery)
		case len(building) > 0 && meta.NumPending > 0:
			return later(giveWay << min(meta.NumDelivered-1, maxDoublings))
		}
		if _, err := p.Store.Builds.Swap(ctx, team.ID, append(building, key), revision); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// building returns the deployments that hold a team's turns. A turn ends with its job, so a worker
// that dies has nothing to give back.
func (p Platform) building(ctx context.Context, team string) (keys []string, revision uint64, err error) {
	listed, revision, err := p.Store.Builds.Get(ctx, team)
	if unlessMissing(err) != nil {
		return nil, 0, err
	}
	for _, key := range listed {
		d, _, err := p.Store.Deployments.Get(ctx, key)
		if unlessMissing(err) != nil {
			return nil, 0, err
		}
		if d.Job == deployment.Build {
			keys = append(keys, key)
		}
	}
	return keys, revision, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
