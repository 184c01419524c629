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
	nudged  chan struct{} // by lookSoon
	hints   chan told

	// The rest is what it last saw, and belongs to its goroutine.
	github  *client
	origin  deployment.Origin
	sha     string
	checks  verdict
	failing bool // the last look ended in an error
	refused bool // GitHub refused the last look, as it also does in an outage
	// again is set after a look that got no head, and pause is for how long.
	again <-chan time.Time
	pause time.Duration
}

// A told hint is one that is waited for.
type told struct {
	bus.Hint
	looked chan error
}

// A reason is why a track looks. The zero value is a poll.
type reason struct {
	pushed bool // a delivery named this very ref
	urgent bool // it may use the calls that are kept for deploys
	access bool // the repository's name, default branch or credential may have changed
	checks bool // those of the held commit may have changed
}

var errSpent = errors.New("GitHub's rate limit leaves no call for this")

func (w *follower) startTrack(ctx context.Context, target target, origin deployment.Origin) *track {
	ctx, stop := context.WithCancel(ctx)
	t := &track{
		follower: w,
		target:   target,
		stop:     stop,
		stopped:  ctx.Done(),
		nudged:   make(chan struct{}, 1),
		hints:    make(chan told),
		github:   w.links.full,
		origin:   origin,
	}
	w.running.Go(func() { t.run(ctx) })
	return t
}

// lookSoon is for a server that has no head yet.
func (t *track) lookSoon() {
	select {
	case t.nudged <- struct{}{}:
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
	// A poll waits twice: for its interval, and then for its turn at the rate limit.
	interval := time.After(t.PollInterval)
	var turn <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-t.hints:
			t.answer(ctx, first)
		case <-t.nudged:
			t.poll(ctx)
		case <-t.again:
			t.poll(ctx)
		case <-interval:
			turn = time.After(time.Until(t.allowance().book(time.Now())))
		case <-turn:
			t.poll(ctx)
			interval = time.After(t.PollInterval)
		}
	}
}

// allowance is the rate limit that the track's calls count against.
func (t *track) allowance() *allowance {
	return t.github.payer(t.origin.FullName).allowance(t.origin.Installation)
}

func (t *track) poll(ctx context.Context) {
	t.polls <- struct{}{}
	defer func() { <-t.polls }()
	_ = t.try(ctx, reason{}) // it is tried again
}

// answer looks once for all the hints that wait.
func (t *track) answer(ctx context.Context, first told) {
	var why reason
	var concerned []told
	for _, hint := range append([]told{first}, t.waitingHints()...) {
		if !t.concerns(hint.Hint) {
			hint.looked <- nil
			continue
		}
		concerned = append(concerned, hint)
		why.pushed = why.pushed || hint.Ref != ""
		why.urgent = why.urgent || hint.Repository != 0
		why.checks = why.checks || hint.Change == bus.ChecksChanged
		why.access = why.access || hint.Change == bus.AccessChanged || t.outdatedBy(hint.Hint)
	}
	if len(concerned) == 0 {
		return
	}
	err := t.try(ctx, why)
	for _, hint := range concerned {
		hint.looked <- err
	}
}

func (t *track) waitingHints() []told {
	var hints []told
	for {
		select {
		case hint := <-t.hints:
			hints = append(hints, hint)
		default:
			return hints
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

// outdatedBy reports whether a hint tells of a change to the repository that the track has not seen.
func (t *track) outdatedBy(hint bus.Hint) bool {
	renamed := hint.FullName != "" && hint.FullName != t.origin.FullName
	newDefault := t.ref == "" && hint.DefaultBranch != "" && "refs/heads/"+hint.DefaultBranch != t.origin.Ref
	return renamed || newDefault
}

// try looks if the rate limit allows, and logs the first of a run of failures.
func (t *track) try(ctx context.Context, why reason) error {
	if why.access {
		t.github.forget(t.repository)
	}
	err := errSpent
	if t.allowance().isOpen(why.urgent) {
		limited, cancel := context.WithTimeout(ctx, t.Timeout)
		defer cancel()
		err = t.look(limited, why)
	}
	if err != nil && !t.failing && ctx.Err() == nil {
		t.Log.Warn("cannot look for pushes, and will try again", "repository", t.repository, "error", withoutURL(err))
	}
	t.failing = err != nil
	t.backOff()
	return err
}

// backOff has a look that failed or was refused repeated, since the delivery that led to it will not
// come again. The pause doubles until polls come as soon.
func (t *track) backOff() {
	t.again = nil
	if !t.failing && !t.refused {
		t.pause = 0
		return
	}
	t.pause = min(max(firstRetry, 2*t.pause), t.PollInterval)
	if t.pause < t.PollInterval {
		t.again = time.After(t.pause)
	}
}
