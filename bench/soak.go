package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	periods     = 10
	stepTimeout = 2 * time.Minute
	// The least that the settings allow.
	auditAge, auditSize = time.Minute, 1 << 20
)

// soak is one platform under every kind of work at once.
type soak struct {
	*platform
	metrics string // the URL
	sites   []*site
	done    ledger
}

// activity is a step that is taken again and again, with a pause after each.
type activity struct {
	name  string
	pause time.Duration
	step  func(*stage) error
}

// runSoak works for a duration, in periods. After each the platform rests and is sampled, so that samples compare.
func runSoak(s *stage, duration time.Duration) error {
	k, err := openSoak(s)
	if err != nil {
		return err
	}
	activities, steady, err := k.activities(s)
	if err != nil {
		return err
	}
	var samples [][]reading
	for period := range periods {
		if err := repeat(s, append(activities, steady), duration/periods); err != nil {
			return errors.Join(err, k.complaints())
		}
		sample, err := k.rest(s, steady)
		if err != nil {
			return errors.Join(err, k.complaints())
		}
		samples = append(samples, sample)
		fmt.Printf("%2d of %d: %s\n", period+1, periods, &k.done)
	}
	if k.done.all(frozen) == 0 {
		err = errors.New("no instance was seen frozen; see slipway doctor")
	}
	return errors.Join(err, judgeSoak(os.Stdout, samples), k.complaints())
}

func openSoak(s *stage) (*soak, error) {
	github, err := githubtest.New()
	if err != nil {
		return nil, err
	}
	s.cleanup(github.Close)
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	k := &soak{metrics: "http://127.0.0.1:" + port + "/metrics"}
	k.platform, err = startPlatform(s, append(github.AppEnv(), "SLIPWAY_METRICS_LISTEN=127.0.0.1:"+port, "LOG_LEVEL=warn",
		"SLIPWAY_FREEZE_AFTER=1s", "SLIPWAY_DORMANT_AFTER=6s", fmt.Sprint("SLIPWAY_AUDIT_AGE=", auditAge),
		fmt.Sprint("SLIPWAY_AUDIT_CALLS_SIZE=", auditSize, "B"), fmt.Sprint("SLIPWAY_AUDIT_CHANGES_SIZE=", auditSize, "B"))...)
	if err != nil {
		return nil, err
	}
	k.sites = sites()
	for _, site := range k.sites {
		if err := site.open(s, k, github); err != nil {
			return nil, err
		}
	}
	return k, nil
}

// repeat runs activities side by side for a duration, and lets each finish its last step.
func repeat(s *stage, activities []activity, duration time.Duration) error {
	group, ctx := errgroup.WithContext(s.ctx)
	period, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	for _, a := range activities {
		group.Go(func() error {
			for more := true; more; more = wait.For(period, a.pause) {
				if err := a.take(ctx, s); err != nil {
					return fmt.Errorf("%s: %w", a.name, err)
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// take closes the connections of a step when it ends.
func (a activity) take(ctx context.Context, s *stage) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return a.step(&stage{host: s.host, ctx: ctx, dir: s.dir})
}

// complaints returns the last errors that the platform has logged.
func (k *soak) complaints() error {
	log, err := os.ReadFile(k.log)
	lines := slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool {
		return !strings.Contains(line, `"level":`) || strings.Contains(line, "github_deployment_failed")
	})
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("slipway logged %d warnings and errors, ending with:\n%s", len(lines), strings.Join(lines[max(0, len(lines)-10):], "\n"))
}

// ledger says when each thing was done. What the platform may keep follows from it.
type ledger struct {
	mu    sync.Mutex
	times map[string][]time.Time
}

// add returns how many there now are.
func (l *ledger) add(what string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.times == nil {
		l.times = map[string][]time.Time{}
	}
	l.times[what] = append(l.times[what], time.Now())
	return len(l.times[what])
}

func (l *ledger) within(last time.Duration, what string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	older, _ := slices.BinarySearchFunc(l.times[what], time.Now().Add(-last), time.Time.Compare)
	return len(l.times[what]) - older
}

func (l *ledger) all(what string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.times[what])
}

// What a ledger counts, beside each site's deployments under its name.
const (
	pushes    = "pushes"
	rollbacks = "rollbacks"
	removals  = "servers removed"
	frozen    = string(deployment.Frozen)
	dormant   = string(deployment.Dormant)
	closed    = "sessions closed"
	abandoned = "abandoned"
	calls     = "calls"
)

func (l *ledger) String() string {
	var counts []string
	for _, what := range []string{pushes, rollbacks, removals, frozen, dormant, closed, abandoned, calls} {
		counts = append(counts, fmt.Sprint(l.all(what), " ", what))
	}
	return strings.Join(counts, ", ")
}
