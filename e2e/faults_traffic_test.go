//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// reporting is a tool that tells the test of each run before it answers, and is slow enough to be caught at it.
const reporting = `
tools.work = ({ id }) => new Promise((resolve, reject) => {
  const answer = () => setTimeout(resolve, 200, fs.readFileSync("version", "utf8"));
  require("node:http").get(%q + "/" + id, { agent: false }, (reply) => reply.resume().on("end", answer)).on("error", reject);
});`

// phases are the moments at which faults strike: a deployment has just entered one.
func phases() []string {
	return []string{"queued", "fetching", "installing", "building", "starting", "flipping", "live"}
}

// site is a server with its repository, its pusher and its caller.
type site struct {
	*trial
	name     string
	repo     *githubtest.Repo
	endpoint endpoint

	sending    sync.Mutex
	deliveries []githubtest.Delivery
}

func (r *trial) deploySites(count int) {
	t, p := r.t, platform{r.URL, r.Token}
	runs := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { r.ledger.ran(request.URL.Path[1:]) }))
	t.Cleanup(runs.Close)
	for n := range count {
		s := &site{trial: r, name: fmt.Sprint("site-", n)}
		var err error
		s.repo, err = r.github.Create("acme/"+s.name, files{
			"package.json":   fmt.Sprintf(`{"name": "fixture", "main": "%s.js", "scripts": {"build": "sleep 0.3"}}`, r.marker),
			r.marker + ".js": serverJS + fmt.Sprintf(reporting, runs.URL), "version": "0",
		}, githubtest.Options{Private: true, Installed: true})
		check(t, err)
		first, err := s.repo.Head("refs/heads/main")
		check(t, err)
		r.ledger.committed(s.name, first)
		p.deploy(t, "acme/"+s.name, "--env", "KEY=value", "--egress", runs.Listener.Addr().String())
		s.endpoint = p.endpoint(t, s.name)
		r.sites = append(r.sites, s)
	}
}

// watch tells the ledger of each write to a server or a deployment, and the faults of each phase.
func (r *trial) watch(ctx context.Context, watchers *sync.WaitGroup) {
	ended := func(err error) {
		if ctx.Err() == nil {
			r.t.Error(err)
		}
	}
	watchers.Go(func() {
		ended(r.store.Servers.Watch(ctx, ">", nil, func(e store.Entry[deployment.Server]) error { r.ledger.sawServer(e.Value); return nil }))
	})
	watchers.Go(func() {
		last := map[string]string{}
		ended(r.store.Deployments.Watch(ctx, ">", nil, func(e store.Entry[deployment.Deployment]) error {
			phase := string(e.Value.State)
			if e.Value.Job == deployment.Flip {
				phase = "flipping"
			}
			if last[e.Key] != phase {
				last[e.Key] = phase
				r.entered(phase)
			}
			r.ledger.sawDeployment(e)
			return nil
		}))
	})
}

func (r *trial) entering(phase string) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phases[phase] == nil {
		r.phases[phase] = make(chan struct{})
	}
	return r.phases[phase]
}

func (r *trial) entered(phase string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if waited := r.phases[phase]; waited != nil {
		close(waited)
		delete(r.phases, phase)
	}
}

// within polls, and reports whether something came to hold in time.
func within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// keepPushing waits for each push to go live, or the next would hide its loss. Some come in twos, so that they race.
func (s *site) keepPushing(ctx context.Context) {
	for n := 0; ctx.Err() == nil; n++ {
		if n%3 == 2 {
			s.push()
			time.Sleep(time.Duration(n%5) * 200 * time.Millisecond)
		}
		s.push()
		if !within(2*patience, func() bool { return s.ledger.settled(s.name) }) {
			s.ledger.checkPush(s.name)
			return
		}
	}
}

// push delivers until the platform acknowledges it.
func (s *site) push() {
	sha, err := s.repo.Commit("main", "Change", files{"version": strconv.Itoa(s.ledger.commits(s.name))})
	if err != nil {
		s.t.Error(err)
		return
	}
	s.ledger.committed(s.name, sha)
	d := s.repo.Push("main")
	if !within(patience, func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Second) // as long as GitHub waits
		defer cancel()
		err = d.Send(ctx, s.URL)
		return err == nil
	}) {
		s.t.Errorf("no delivery was acknowledged: %v", err)
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	s.deliveries = append(s.deliveries[max(0, len(s.deliveries)-2):], d)
}

func (s *site) latestDeliveries() []githubtest.Delivery {
	s.sending.Lock()
	defer s.sending.Unlock()
	return slices.Clone(s.deliveries)
}

// keepCalling never repeats a call, and connects again after one that failed.
func (s *site) keepCalling(ctx context.Context) {
	for ctx.Err() == nil {
		_ = s.callWhile(func(int) bool { return ctx.Err() == nil }) // a fault may fail any call
		time.Sleep(200 * time.Millisecond)
	}
}

// callWhile passes more each version that answers.
func (s *site) callWhile(more func(version int) bool) error {
	transport := &mcp.StreamableClientTransport{Endpoint: s.endpoint.URL, HTTPClient: &http.Client{Transport: s.endpoint, Timeout: time.Minute}}
	connection, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(s.t.Context(), transport, nil)
	if err != nil {
		return err
	}
	defer connection.Close()
	for {
		id := unique()
		answer, err := session{connection, s.t}.try("work", "id", id)
		if s.ledger.called(s.name, id, answer, err); err != nil {
			return err
		}
		if version, _ := strconv.Atoi(answer); !more(version) {
			return nil
		}
	}
}

// keepRevoking makes tokens and revokes them. No gateway may take one for longer than its copy of them may be stale.
func (r *trial) keepRevoking(ctx context.Context) {
	for api := client.New(r.URL, r.Token, "default"); ctx.Err() == nil; time.Sleep(time.Second) {
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		token, err := api.AddToken(limited, client.TokenRequest{Name: unique()})
		if err == nil && r.admitted(limited, token.Secret) {
			if _, err = api.RemoveToken(limited, token.ID); err == nil {
				r.ledger.revoked(within(30*time.Second, func() bool { return !r.admitted(ctx, token.Secret) }))
			}
		}
		cancel()
	}
}

// admitted reports whether any gateway answers a token's ping.
func (r *trial) admitted(ctx context.Context, token string) (admitted bool) {
	for _, gateway := range r.Of("gateway") {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+gateway.Address+"/t/default/site-0/mcp", strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "ping"}`))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if response, err := (&http.Client{Timeout: time.Second}).Do(request); err == nil {
			admitted = admitted || response.StatusCode != http.StatusUnauthorized && response.StatusCode < http.StatusInternalServerError
			response.Body.Close()
		}
	}
	return admitted
}
