//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// ledger hears what a trial did and saw, and says at once what must not have happened.
type ledger struct {
	broken func(string)

	mu          sync.Mutex
	branches    map[string]*branch // by server's name
	deployments map[string]deployment.Deployment
	jobs        []deployment.Deployment // as each was when a job was due
	kills       map[string][]time.Time
	runs        map[string]int // by call
	counts      map[string]int
}

// branch numbers a server's commits from 0.
type branch struct {
	commits                 []string
	live, answered, givenUp int
	opened                  int // deployments
}

func newLedger(broken func(string)) *ledger {
	return &ledger{
		broken: broken, branches: map[string]*branch{}, deployments: map[string]deployment.Deployment{},
		kills: map[string][]time.Time{}, runs: map[string]int{}, counts: map[string]int{},
	}
}

func (l *ledger) lock() (unlock func()) {
	l.mu.Lock()
	return l.mu.Unlock
}

func (l *ledger) committed(name, sha string) {
	defer l.lock()()
	if l.branches[name] == nil {
		l.branches[name] = &branch{}
	}
	l.branches[name].commits = append(l.branches[name].commits, sha)
	l.counts["pushes"]++
}

func (l *ledger) commits(name string) int {
	defer l.lock()()
	return len(l.branches[name].commits)
}

func (l *ledger) killed(service string) {
	defer l.lock()()
	l.kills[service] = append(l.kills[service], time.Now())
}

func (l *ledger) sawServer(server deployment.Server) {
	defer l.lock()()
	b := l.branches[server.Name]
	if b == nil || server.Live == nil {
		return
	}
	live := slices.Index(b.commits, server.Live.Release.Commit.SHA)
	if live < b.live {
		l.broken(fmt.Sprintf("%s: commit %d went live over commit %d", server.Name, live, b.live))
	}
	b.live, b.opened = live, server.Count
}

func (l *ledger) sawDeployment(e store.Entry[deployment.Deployment]) {
	defer l.lock()()
	d, before := e.Value, l.deployments[e.Key]
	if e.Deleted {
		delete(l.deployments, e.Key)
		return
	}
	if l.deployments[e.Key] = d; d.Job != "" && d.Job != before.Job {
		l.jobs = append(l.jobs[max(0, len(l.jobs)-30):], d)
	}
	if d.Deaths > before.Deaths {
		l.counts["jobs taken over"]++
	}
	if d.Setbacks > before.Setbacks {
		l.counts["jobs set back"]++
	}
	if d.State.Final() && !before.State.Final() {
		l.counts["deployments "+string(d.State)]++
		l.judge(d)
	}
}

// judge lets a deployment fail only if it will be tried again, or if three of its workers may really have been killed.
func (l *ledger) judge(d deployment.Deployment) {
	if d.Error == nil || d.Error.Passing {
		return
	}
	kills := 0
	for job, service := range map[deployment.Job]string{deployment.Fetch: "fetcher", deployment.Build: "builder", deployment.Gate: "spawner", deployment.Flip: "control"} {
		for _, at := range l.kills[service] {
			if at.After(deployment.Born(d.ID)) && strings.Contains(d.Error.Cause, "in a row died during the "+string(job)) {
				kills++
			}
		}
	}
	if kills < 3 {
		l.broken(fmt.Sprintf("%s: deployment %s failed while %s: %s", d.Name, d.ID, d.Error.Phase, d.Error.Cause))
	}
	l.counts["of those for three deaths"]++
	b := l.branches[d.Name]
	b.givenUp = slices.Index(b.commits, d.Commit.SHA)
}

func (l *ledger) latestJobs() []deployment.Deployment {
	defer l.lock()()
	return slices.Clone(l.jobs)
}

// settled reports whether a server's last push is live, or has been judged.
func (l *ledger) settled(name string) bool {
	defer l.lock()()
	b := l.branches[name]
	return max(b.live, b.givenUp) == len(b.commits)-1
}

func (l *ledger) live(name string) int {
	defer l.lock()()
	return l.branches[name].live
}

func (l *ledger) checkPush(name string) {
	if !l.settled(name) {
		l.broken(fmt.Sprintf("%s: the push of commit %d was lost, and commit %d is live", name, l.commits(name)-1, l.live(name)))
	}
}

// stuck leaves out a draft that its server never took, since nobody sees it.
func (l *ledger) stuck() (stuck []string) {
	defer l.lock()()
	for _, d := range l.deployments {
		if !d.State.Final() && d.Number <= l.branches[d.Name].opened {
			stuck = append(stuck, fmt.Sprintf("%s: deployment %s is stuck at its %s job", d.Name, d.ID, d.Job))
		}
	}
	return stuck
}

func (l *ledger) ran(call string) {
	defer l.lock()()
	if l.runs[call]++; l.runs[call] > 1 {
		l.broken("the call " + call + " ran twice")
	}
}

// called takes a server's calls in the order that they were made, one at a time.
func (l *ledger) called(name, call, answer string, err error) {
	defer l.lock()()
	if err != nil {
		l.counts[fmt.Sprintf("calls failed after %d runs", l.runs[call])]++
		return
	}
	l.counts["calls answered"]++
	b := l.branches[name]
	version, err := strconv.Atoi(answer)
	if err != nil || l.runs[call] == 0 {
		l.broken("the call " + call + " was answered without a run: " + answer)
	} else if version < b.answered {
		l.broken(fmt.Sprintf("%s: commit %d answered after commit %d", name, version, b.answered))
	}
	b.answered = version
}

func (l *ledger) revoked(refused bool) {
	defer l.lock()()
	if l.counts["tokens revoked"]++; !refused {
		l.broken("a gateway still takes a revoked token")
	}
}

func (l *ledger) summary() string {
	defer l.lock()()
	return strings.TrimPrefix(fmt.Sprint(l.counts), "map")
}

func TestTheLedgerOfFaultsNoticesEachBreach(t *testing.T) {
	t.Parallel()
	live := func(l *ledger, sha string) {
		l.sawServer(deployment.Server{Name: "s", Count: 2, Live: &deployment.Pointer{Release: deployment.Release{Commit: deployment.Commit{SHA: sha}}}})
	}
	saw := func(l *ledger, d deployment.Deployment) {
		d.Name, d.Number = "s", 2
		l.sawDeployment(store.Entry[deployment.Deployment]{Value: d})
	}
	died := deployment.Deployment{State: deployment.Failed, Error: &deployment.Failure{Cause: "3 workers in a row died during the build job"}}
	for want, act := range map[string]func(*ledger){
		"was lost":            func(l *ledger) { l.committed("s", "newest") },
		"went live over":      func(l *ledger) { live(l, "old"); live(l, "new") },
		"answered after":      func(l *ledger) { l.ran("a"); l.called("s", "a", "1", nil); l.ran("b"); l.called("s", "b", "0", nil) },
		"ran twice":           func(l *ledger) { l.ran("a"); l.called("s", "a", "", errors.New("cut off")); l.ran("a") },
		"without a run":       func(l *ledger) { l.called("s", "a", "1", nil) },
		"stuck at its build":  func(l *ledger) { saw(l, deployment.Deployment{Job: deployment.Build}) },
		"in a row died":       func(l *ledger) { l.killed("builder"); l.killed("builder"); l.killed("spawner"); saw(l, died) },
		"takes a revoked tok": func(l *ledger) { l.revoked(false) },
	} {
		var broken []string
		l := newLedger(func(text string) { broken = append(broken, text) })
		l.committed("s", "old")
		l.committed("s", "new")
		live(l, "new")
		act(l)
		l.checkPush("s")
		if broken = append(broken, l.stuck()...); len(broken) != 1 || !strings.Contains(broken[0], want) {
			t.Errorf("got %q, want %q alone", broken, want)
		}
	}
}
