//go:build linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	// This seed deals a lost leader, four kills, duplicates, a full disk and a failing GitHub first, and no long pause.
	shortRun, shortSeed = 8, 10898
	// overlap is how many faults may be under way, or waiting for their target or their phase.
	overlap = 30
)

// trial is a cluster that is pushed to and called while faults strike it.
type trial struct {
	*clustertest.Cluster
	t      *testing.T
	marker string // is in the name of each of its data folders, cgroups and sandboxed processes
	github *githubtest.Server
	bus    *bus.Bus
	store  *store.Store
	disks  bool // whether the processes have disks that can be filled
	ledger *ledger
	sites  []*site
	began  time.Time

	// A fault has its target to itself. One of the whole cluster has them all.
	whole   sync.RWMutex
	targets map[string]*sync.Mutex

	mu      sync.Mutex
	phases  map[string]chan struct{} // each is closed when a deployment next enters it
	struck  map[string]map[string]int
	history []string
}

// TestFaults takes FAULTS and FAULT_SEED. The seed fixes which faults strike, in which phase and on which replica,
// but not how the processes interleave.
func TestFaults(t *testing.T) {
	t.Parallel()
	count, seed := number(t, "FAULTS", shortRun), number(t, "FAULT_SEED", shortSeed)
	r := startTrial(t)
	t.Run("a builder cannot read secrets or tokens", func(t *testing.T) { checkBuildersCredential(t, r.Cluster) })
	t.Run("the controls share one token", func(t *testing.T) {
		for _, p := range r.Of("control") {
			contains(t, readText(t, p.Data+"/client.json"), r.Token)
		}
	})
	schedule, deck := r.schedule(seed, count)
	defer func() {
		t.Logf("FAULT_SEED=%d FAULTS=%d took %s\n%s%s", seed, count, time.Since(r.began).Round(time.Second), r.counts(), r.ledger.summary())
		if t.Failed() {
			t.Logf("the schedule: %v\nwhat happened:\n%s", schedule, strings.Join(r.history, "\n"))
		}
	}()

	watching, stopWatching := context.WithCancel(t.Context())
	var watchers, traffic sync.WaitGroup
	defer watchers.Wait()
	defer stopWatching()
	r.watch(watching, &watchers)
	r.deploySites(min(3+count/8, 8))
	busy, rest := context.WithCancel(t.Context())
	for _, s := range r.sites {
		traffic.Go(func() { s.keepPushing(busy) })
		traffic.Go(func() { s.keepCalling(busy) })
	}
	traffic.Go(func() { r.keepRevoking(busy) })
	r.note("the servers are live")
	r.strikeAll(schedule)
	rest()
	traffic.Wait()

	r.note("the pushes have settled")
	r.checkEnd()
	if count >= len(deck) {
		r.checkCoverage(deck)
	}
}

func number(t *testing.T, variable string, usual int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(variable), strconv.Itoa(usual)))
	if err != nil || n < 0 {
		t.Fatalf("%s must be a whole number", variable)
	}
	return n
}

func startTrial(t *testing.T) *trial {
	r := &trial{
		t: t, marker: unique(), disks: os.Getuid() == 0, began: time.Now(),
		targets: map[string]*sync.Mutex{}, phases: map[string]chan struct{}{}, struck: map[string]map[string]int{},
	}
	r.ledger = newLedger(func(broken string) { r.note("BROKEN: %s", broken); t.Error(broken) })
	nats, err := natsServer()
	check(t, err)
	r.github, err = githubtest.New() // its own, since its faults spoil every request
	check(t, err)
	t.Cleanup(r.github.Close)
	r.Cluster, err = clustertest.New(clustertest.Config{
		Dir: t.TempDir(), Slipway: binary, NATS: nats, Env: environment(withQuickPip(r.github.AppEnv())...),
		Counts: map[string]int{"fetcher": 2},
		Flags:  []string{"--poll-interval=1h"}, // or a poll would hide a lost push
	})
	check(t, err)
	for _, p := range r.Processes {
		if at := slices.Index(p.Args, p.Data); at >= 0 { // cgroups are named after the data folder
			p.Data += "-" + r.marker
			p.Args[at] = p.Data
		}
		if r.disks {
			unmount, err := p.MountDisk()
			if r.disks = err == nil; r.disks {
				t.Cleanup(func() { check(t, unmount()) })
			}
		}
	}
	t.Cleanup(func() {
		if err := r.Stop(); err != nil {
			t.Errorf("%.4000s", err)
		}
		if t.Failed() {
			r.keepLogs()
		}
	})
	check(t, r.Start())
	r.bus, err = cluster.Connect(r.NATSURLs, r.Credentials, bus.Control)
	check(t, err)
	t.Cleanup(r.bus.Close)
	r.store, err = store.Open(t.Context(), r.bus)
	check(t, err)
	return r
}

// keepLogs saves what is too long to print.
func (r *trial) keepLogs() {
	dir, err := os.MkdirTemp("", "slipway-faults-")
	check(r.t, err)
	for _, p := range r.Processes {
		check(r.t, os.WriteFile(dir+"/"+p.Name+".log", []byte(p.Log()), 0o600))
	}
	r.t.Logf("the processes' logs are in %s", dir)
}

// card is a fault, and when it strikes.
type card struct {
	fault
	phase string
	pick  int // chooses among replicas
}

func (c card) String() string { return c.name + " when " + c.phase }

// schedule deals from a shuffled deck, again and again. The deck has each kill in each phase, and each other fault once.
func (r *trial) schedule(seed, count int) (schedule, deck []card) {
	random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // it is meant to repeat
	for _, f := range r.faults() {
		r.targets[f.target] = new(sync.Mutex)
		if !f.everyPhase {
			deck = append(deck, card{fault: f})
			continue
		}
		for _, phase := range phases() {
			deck = append(deck, card{fault: f, phase: phase})
		}
	}
	for len(schedule) < count {
		for _, i := range random.Perm(len(deck)) {
			c := deck[i]
			c.phase, c.pick = cmp.Or(c.phase, phases()[random.IntN(len(phases()))]), random.IntN(60)
			schedule = append(schedule, c)
		}
	}
	return schedule[:count], deck
}

// strikeAll returns once every fault has healed. It deals no more once the test has failed.
func (r *trial) strikeAll(schedule []card) {
	var striking sync.WaitGroup
	room := make(chan struct{}, overlap)
	for n, c := range schedule {
		if room <- struct{}{}; r.t.Failed() {
			break
		}
		striking.Go(func() {
			defer func() { <-room }()
			if err := r.strike(n+1, c); err != nil {
				r.t.Errorf("fault %d, %s: %.4000s", n+1, c, err)
			}
		})
	}
	striking.Wait()
}

func (r *trial) strike(n int, c card) error {
	if c.target == everything {
		r.whole.Lock()
		defer r.whole.Unlock()
	} else {
		r.whole.RLock()
		defer r.whole.RUnlock()
		r.targets[c.target].Lock()
		defer r.targets[c.target].Unlock()
	}
	select {
	case <-r.entering(c.phase):
	case <-time.After(patience):
		return fmt.Errorf("no deployment came to that phase in %s", patience)
	}
	if err := r.running(c.target); err != nil {
		return err
	}
	r.note("%d. %s", n, c)
	if err := c.do(c.pick); err != nil {
		return err
	}
	r.note("%d. healed", n)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.struck[c.name] == nil {
		r.struck[c.name] = map[string]int{}
	}
	r.struck[c.name][c.phase]++
	return nil
}

// running fails if a process has ended by itself.
func (r *trial) running(target string) error {
	for _, p := range r.Processes {
		if (target == everything || target == p.Kind) && p.PID() == 0 {
			log := p.Log()
			return fmt.Errorf("%s has exited:\n%s", p.Name, log[max(0, len(log)-2000):])
		}
	}
	return nil
}

func (r *trial) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
	if testing.Verbose() {
		r.t.Log(r.history[len(r.history)-1])
	}
}

func (r *trial) counts() string {
	var table strings.Builder
	fmt.Fprintf(&table, "%-26s", "")
	for _, phase := range phases() {
		fmt.Fprintf(&table, "%11s", phase)
	}
	for _, name := range slices.Sorted(maps.Keys(r.struck)) {
		fmt.Fprintf(&table, "\n%-26s", name)
		for _, phase := range phases() {
			fmt.Fprintf(&table, "%11d", r.struck[name][phase])
		}
	}
	return table.String() + "\n"
}

func (r *trial) checkCoverage(deck []card) {
	if !r.disks {
		r.t.Error("no disk was filled, since this user cannot mount one; run it as root")
	}
	for _, c := range deck {
		if struck := r.struck[c.name]; len(struck) == 0 || c.phase != "" && struck[c.phase] == 0 {
			r.t.Errorf("the run missed: %s %s", c.name, c.phase)
		}
	}
}
