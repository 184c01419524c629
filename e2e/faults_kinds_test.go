//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	everything = "everything"
	// outage is how long a fault lasts, unless it is a pause. That outlasts a claim on a job, and a spawner's lease.
	outage, longPause = 4 * time.Second, store.NodeTTL + 2*time.Second
)

// fault strikes, lasts, and heals.
type fault struct {
	name, target string
	everyPhase   bool
	do           func(pick int) error
}

func (r *trial) faults() []fault {
	const nats = clustertest.NATS
	all := []fault{
		{name: "full restart", target: everything, do: func(int) error { return r.restart(r.Processes...) }},
		{name: "restart of NATS", target: nats, do: func(int) error { return r.restart(r.Of(nats)...) }},
		{name: "loss of a NATS leader", target: nats, do: func(pick int) error { return lose(r.leader(pick)) }},
		{name: "pause of a NATS leader", target: nats, do: func(pick int) error { return pause(r.leader(pick)) }},
		{name: "shutdown of builder", target: "builder", do: func(pick int) error {
			p := r.busiest("builder", pick)
			return errors.Join(p.Stop(), p.Start())
		}},
		{name: "duplicated messages", target: "messages", do: func(int) error { r.duplicateJobs(); return nil }},
		{name: "duplicated deliveries", target: "messages", do: func(int) error { r.duplicateDeliveries(); return nil }},
		{name: "GitHub 500", target: "github", do: func(int) error { return r.spoil(githubtest.Fault{Status: http.StatusInternalServerError}) }},
		{name: "GitHub 403", target: "github", do: func(int) error { return r.spoil(githubtest.Fault{Status: http.StatusForbidden}) }},
		{name: "GitHub 403, rate limit", target: "github", do: func(int) error {
			return r.spoil(githubtest.RateLimit(http.StatusForbidden, time.Now().Add(outage)))
		}},
		{name: "GitHub slow", target: "github", do: func(int) error {
			late := make(chan struct{})
			defer close(late)
			return r.spoil(githubtest.Fault{Late: late})
		}},
	}
	for _, service := range bus.Services() {
		kind := string(service)
		all = append(all,
			fault{name: "kill -9 of " + kind, target: kind, everyPhase: true, do: func(pick int) error { return r.restart(r.busiest(kind, pick)) }},
			fault{name: "pause of " + kind, target: kind, do: func(pick int) error { return pause(r.busiest(kind, pick)) }})
	}
	if !r.disks {
		r.t.Log("SKIPPED: full disks, since this user cannot mount one")
		return all
	}
	for _, kind := range []string{"fetcher", "builder", "spawner"} {
		all = append(all, fault{name: "full disk of " + kind, target: kind, do: func(int) error { return fill(r.Of(kind)...) }})
	}
	return append(all, fault{name: "full disk of NATS", target: nats, do: func(pick int) error {
		p := r.leader(pick)
		err := fill(p)
		// A server that has run out of space stays out of JetStream until it is restarted.
		return errors.Join(err, p.Stop(), p.Start())
	}})
}

// restart is kill -9 of all at once, and a start.
func (r *trial) restart(processes ...*clustertest.Process) error {
	for _, p := range processes {
		r.ledger.killed(p.Kind)
		p.Kill()
	}
	started := make(chan error, len(processes))
	for _, p := range processes {
		go func() { started <- p.Start() }()
	}
	var err error
	for range processes {
		err = errors.Join(err, <-started)
	}
	return err
}

// lose keeps a NATS server away until another must have been elected.
func lose(p *clustertest.Process) error {
	p.Kill()
	time.Sleep(bus.AckWait)
	return p.Start()
}

func pause(p *clustertest.Process) error {
	resume, err := p.Pause()
	if err != nil {
		return err
	}
	time.Sleep(longPause)
	return resume()
}

func fill(processes ...*clustertest.Process) error {
	if len(processes) == 0 {
		time.Sleep(outage)
		return nil
	}
	free, err := processes[0].FillDisk()
	return errors.Join(err, fill(processes[1:]...), free())
}

// spoil has the API and the downloads fail.
func (r *trial) spoil(f githubtest.Fault) error {
	defer r.github.Inject(f)()
	f.Download = true
	defer r.github.Inject(f)()
	time.Sleep(outage)
	return nil
}

// busiest picks among the replicas that are seen to have a job, or else among all.
func (r *trial) busiest(kind string, pick int) *clustertest.Process {
	replicas := slices.DeleteFunc(r.Of(kind), func(p *clustertest.Process) bool {
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", p.Worker()))
		gating, _ := os.ReadDir(filepath.Join(p.Data, "gate"))
		return len(gating) == 0 && !strings.Contains(string(mounts), filepath.Join(p.Data, "builds"))
	})
	if len(replicas) == 0 {
		replicas = r.Of(kind)
	}
	return replicas[pick%len(replicas)]
}

// leader picks a stream, and returns the NATS server that leads it. With no leader to be found, any will do.
func (r *trial) leader(pick int) *clustertest.Process {
	streams, servers := []string{"jobs", "hints", "KV_deployments", "KV_servers", "KV_tokens", "OBJ_blobs"}, r.Of(clustertest.NATS)
	stream, err := bus.Ask(r.t.Context(), func(ctx context.Context) (jetstream.Stream, error) {
		return r.bus.JS.Stream(ctx, streams[pick%len(streams)])
	})
	for _, p := range servers {
		if err == nil && p.Name == stream.CachedInfo().Cluster.Leader {
			r.note("%s leads %s", p.Name, stream.CachedInfo().Config.Name)
			return p
		}
	}
	return servers[pick%len(servers)]
}

// duplicateJobs queues the latest jobs again, done or not, and has NATS deliver those under way a second time.
// Another fault may keep any of that from happening.
func (r *trial) duplicateJobs() {
	ctx, cancel := context.WithTimeout(r.t.Context(), bus.Patience)
	defer cancel()
	jobs, err := bus.Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { return r.bus.JS.Stream(ctx, "jobs") })
	if err != nil {
		return
	}
	for _, d := range r.ledger.latestJobs() {
		if msg, err := jobs.GetLastMsgForSubject(ctx, "job."+string(d.Job)+"."+d.Key()); err == nil {
			_, err = r.bus.Conn.Request(fmt.Sprintf("$JS.ACK.jobs.%s.1.%d.1.0.0", d.Job, msg.Sequence), []byte("-NAK"), time.Second)
			r.note("had the %s job of %s delivered again: %v", d.Job, d.ID, err)
		}
		_ = r.bus.Nudge(ctx, d)
	}
}

// duplicateDeliveries sends old ones again, newest first, under their own ids and new ones.
func (r *trial) duplicateDeliveries() {
	ctx, cancel := context.WithTimeout(r.t.Context(), bus.Patience)
	defer cancel()
	for _, s := range r.sites {
		for _, d := range slices.Backward(s.latestDeliveries()) {
			_ = d.Send(ctx, r.URL)
			d.ID = unique()
			_ = d.Send(ctx, r.URL)
		}
	}
}
