//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// busyClient calls without pause on the one connection that it made.
type busyClient struct {
	session
	endpoint endpoint
	calls    atomic.Int64
	seen     atomic.Value // the version that answered last
	streams  atomic.Int64 // the SDK opens another by itself if its stream breaks
}

func (c *busyClient) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen" {
		c.streams.Add(1)
	}
	return c.endpoint.RoundTrip(r)
}

func (c *busyClient) work(stop *atomic.Bool) {
	for !stop.Load() {
		text, err := c.try("read", "path", "version")
		if err != nil {
			c.t.Errorf("a call failed after version %v: %v", c.seen.Load(), err)
			stop.Store(true)
		}
		c.seen.Store(text)
		c.calls.Add(1)
	}
}

func dialBusy(t *testing.T, e endpoint, protocol string) *busyClient {
	c := &busyClient{endpoint: e}
	listening := &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}}
	s, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, listening).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: &http.Client{Transport: c}}, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	equal(t, s.InitializeResult().ProtocolVersion, protocol)
	c.session = session{s, t}
	return c
}

// It is not parallel, as its clients would starve the other tests.
func TestBusyClientsNoticeNoPushNorRollback(t *testing.T) {
	p, repo := up(t, github.AppEnv()...), push(t, version(0), githubtest.Options{Installed: true})
	p.deploy(t, repo.source)
	var (
		clients []*busyClient
		working sync.WaitGroup
		stop    atomic.Bool
	)
	for _, member := range []string{"m1", "m2", "m3", "m4"} {
		p.run(t, "member", "add", member)
		e := p.endpoint(t, repo.name, "--member", member)
		for i := range 8 {
			clients = append(clients, dialBusy(t, e, []string{"2025-11-25", "2026-07-28"}[i%2]))
		}
	}
	for _, c := range clients {
		working.Go(func() { c.work(&stop) })
	}
	defer working.Wait()
	defer stop.Store(true)
	allSee := func(version int) {
		t.Helper()
		for _, c := range clients {
			c.seen.Store("")
		}
		for _, c := range clients {
			eventually(t, fmt.Sprint("every client is answered by version ", version), func() bool {
				return stop.Load() || c.seen.Load() == strconv.Itoa(version)
			})
		}
		if stop.Load() {
			t.FailNow()
		}
	}
	deliver := func(f files) {
		repo.commit(t, "main", f)
		check(t, repo.Push("main").Send(t.Context(), p.URL))
	}

	for n := 1; n <= 20; n++ {
		deliver(version(n))
		allSee(n)
	}
	deliver(files{"index.js": "throw new Error('broken')"})
	eventually(t, "the broken push fails", func() bool { return p.status(t, repo.name).Deployment.State == "failed" })
	allSee(20)
	contains(t, p.run(t, "rollback", repo.name), "paused")
	allSee(19)

	deliver(version(21))
	contains(t, p.run(t, "status", repo.name), "push, following refs/heads/main", "paused by a rollback")
	releases := decode[[]release](t, p.run(t, "releases", repo.name, "--json"))
	equal(t, fmt.Sprint(len(releases), releases[1].Live, releases[9].Number), "10 true 12")
	contains(t, p.fail(t, "rollback", repo.name, "11"), "no release 11")
	p.run(t, "redeploy", repo.name)
	allSee(21)
	deliver(version(22))
	allSee(22)

	var calls int64
	for _, c := range clients {
		equal(t, c.streams.Load(), 1)
		calls += c.calls.Load()
	}
	t.Logf("%d calls", calls)
}
