package fetcher

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// A track decides when to look at one target, for all the servers that follow it.
type track struct {
	*follower
	target
	stop    func()
	stopped <-chan struct{}
	joined  chan struct{}
	hints   chan told

	// The rest is what it last saw, and belongs to its goroutine.
	github  *client
	origin  deployment.Origin
	sha     string
	checks  verdict
	failing bool
	refused bool
	// again is set after a look that got no head, and pause is for how long.
	again <-chan time.Time
	pause time.Duration
}

type told struct {
	bus.Hint
	looked chan error
}

// A reason is why a track looks. The zero value is a poll.
type reason struct {
	pushed bool // a delivery named this very ref
	urgent bool // it may use the calls that are kept for deploys
	access bool // the repository's name, default branch or credential may have changed
	checks bool
}

var errSpent = errors.New("GitHub's rate limit leaves no call for this")

func (w *follower) startTrack(ctx context.Context, target target, origin deployment.Origin) *track {
	ctx, stop := context.WithCancel(ctx)
	t := &track{follower: w, github: w.links.full, target: target, origin: origin, stop: stop, stopped: ctx.Done(), joined: make(chan struct{}, 1), hints: make(chan told)}
	w.running.Go(func() { t.run(ctx) })
	return t
}

// welcome has the track look soon, for a server that has no head yet.
func (t *track) welcome() {
	select {
	case t.joined <- struct{}{}:
	default:
	}
}

// tell returns once the track has acted on a hint.
func (t *track) tell(hint bus.Hint) error {
	looked := make(chan error, 1)
	select {
	case t.hints <- told{hint, looked}:
		return <-looked
	case <-t.stopped:
		return nil
	}
}

func (t *track) run(ctx context.Context) {
	timer, booked := time.NewTimer(t.PollInterval), false
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-t.hints:
			t.answer(ctx, first)
		case <-t.joined:
			t.poll(ctx)
		case <-t.again:
			t.poll(ctx)
		case <-timer.C:
			wait := t.PollInterval
			if booked {
				t.poll(ctx)
			} else {
				wait = time.Until(t.github.payer(t.origin.FullName).allowance(t.origin.Installation).book(time.Now()))
			}
			booked = !booked
			timer.Reset(wait)
		}
	}
}

func (t *track) poll(ctx context.Context) {
	t.polls <- struct{}{}
	defer func() { <-t.polls }()
	_ = t.try(ctx, reason{}) // it is tried again
}

// answer looks once for all the hints that wait.
func (t *track) answer(ctx context.Context, first told) {
	var why reason
	var waiting []told
	for next, more := first, true; more; {
		if t.concerns(next.Hint) {
			waiting = append(waiting, next)
			why.pushed = why.pushed || next.Ref != ""
			why.urgent = why.urgent || next.Repository != 0
			why.checks = why.checks || next.Change == bus.ChecksChanged
			why.access = why.access || next.Change == bus.AccessChanged || t.outdatedBy(next.Hint)
		} else {
			next.looked <- nil
		}
		select {
		case next = <-t.hints:
		default:
			more = false
		}
	}
	if len(waiting) > 0 {
		err := t.try(ctx, why)
		for _, hint := range waiting {
			hint.looked <- err
		}
	}
}

func (t *track) concerns(hint bus.Hint) bool {
	switch hint.Change {
	case bus.RefChanged:
		return hint.Ref == "" || hint.Ref == t.origin.Ref || t.ref == "" && hint.Ref == "refs/heads/"+hint.DefaultBranch
	case bus.ChecksChanged:
		return t.checks.held != "" && (hint.Commit == "" || hint.Commit == t.checks.sha)
	}
	return hint.Repository != 0 || hint.Account == "" || strings.EqualFold(hint.Account, path.Dir(t.origin.FullName))
}

func (t *track) outdatedBy(hint bus.Hint) bool {
	return hint.FullName != "" && hint.FullName != t.origin.FullName ||
		hint.DefaultBranch != "" && t.ref == "" && "refs/heads/"+hint.DefaultBranch != t.origin.Ref
}

// try looks if the rate limit allows, and logs the first of a run of failures.
func (t *track) try(ctx context.Context, why reason) error {
	if why.access {
		t.github.forget(t.repository)
	}
	err := errSpent
	if !t.github.payer(t.origin.FullName).allowance(t.origin.Installation).opens(why.urgent).After(time.Now()) {
		limited, cancel := context.WithTimeout(ctx, t.Timeout)
		defer cancel()
		err = t.look(limited, why)
	}
	if err != nil && !t.failing && ctx.Err() == nil {
		t.Log.Warn("cannot look for pushes, and will try again", "repository", t.repository, "error", withoutURL(err))
	}
	t.failing, t.again = err != nil, nil
	// A refusal may pass too, and the delivery that led here will not come again.
	if !t.failing && !t.refused {
		t.pause = 0
	} else if t.pause = min(max(firstRetry, 2*t.pause), t.PollInterval); t.pause < t.PollInterval {
		t.again = time.After(t.pause)
	}
	return err
}
