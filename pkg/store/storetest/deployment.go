package storetest

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Run runs a service until the test ends.
func Run(t testing.TB, run func(context.Context) error) {
	ended := make(chan error)
	go func() { ended <- run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
}

// Do queues d.Job, filling in missing ids, and returns the deployment as that job left it.
func Do(t testing.TB, p job.Platform, d deployment.Deployment) deployment.Deployment {
	t.Helper()
	d.ID, d.Server = cmp.Or(d.ID, deployment.NewID()), cmp.Or(d.Server, deployment.NewID())
	d.Team, d.Name = cmp.Or(d.Team, "team"), cmp.Or(d.Name, "server")
	d.Enter(deployment.Queued, time.Now())
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if err := errors.Join(p.Store.Deployments.Put(ctx, d.Key(), d), p.Bus.Nudge(ctx, d)); err != nil {
		t.Fatal(err)
	}
	done := errors.New("done")
	err := p.Store.Deployments.Watch(ctx, d.Key(), nil, func(e store.Entry[deployment.Deployment]) error {
		if e.Value.Job == d.Job {
			return nil
		}
		d = e.Value
		return done
	})
	if !errors.Is(err, done) {
		t.Fatal(err)
	}
	return d
}

// Log returns the text of a log.
func Log(t testing.TB, p job.Platform, log bus.Log) string {
	t.Helper()
	var text strings.Builder
	err := p.Bus.ReadLog(t.Context(), log, time.Time{}, func(lines []bus.Line) error {
		for _, line := range lines {
			text.WriteString(line.Text + "\n")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return text.String()
}
