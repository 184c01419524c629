package control_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/control"
)

const (
	publicURL = "https://mcp.example.com"
	catalog   = `{"greeting":{},"lists":{"tools/list":{"tools":[{"name":"greet","description":"<b>"}]}}}`
	day       = 24 * time.Hour
)

// harness is control on a real NATS server, behind real HTTP.
type harness struct {
	job.Platform
	t       *testing.T
	ctx     context.Context
	control *control.Control
	halt    func()
	api     *client.Client
	url     string
	secret  string
	key     *access.SecretsKey
}

func start(t *testing.T, adjust ...func(*control.Config)) *harness {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	h := &harness{Platform: storetest.New(t), t: t, ctx: ctx}
	h.key = must(access.LoadSecretsKey(ctx, h.Store, filepath.Join(t.TempDir(), "key")))
	h.boot(adjust...)
	return h
}

// boot starts a control, which may be a second one, and points the harness at it.
func (h *harness) boot(adjust ...func(*control.Config)) {
	cfg := control.Config{Platform: h.Platform, PublicURL: publicURL + "/"}
	for _, f := range adjust {
		f(&cfg)
	}
	c := must(control.New(cfg))
	h.control, h.secret = c, must(c.Bootstrap(h.ctx, h.secret))
	ctx, cancel := context.WithCancel(h.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			h.t.Error(err)
		}
	})
	h.halt = func() { cancel(); running.Wait() }
	mux := http.NewServeMux()
	mux.Handle("/", c.Handler())
	for pattern, handler := range c.AgentRoutes() {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	h.t.Cleanup(server.Close)
	h.t.Cleanup(h.halt)
	h.url, h.api = server.URL, client.New(server.URL, h.secret, "default")
}

// work takes the jobs of the other services. Each runs its step, if any, and leaves that job's results.
func (h *harness) work(steps map[deployment.Job]job.Handler) {
	results := map[deployment.Job]job.Handler{
		deployment.Fetch: func(_ context.Context, j *job.Job) error {
			j.Commit.SHA, j.Origin, j.Plan = cmp.Or(j.Commit.SHA, "sha-"+j.ID), origin(j.Source), &deployment.Plan{Runtime: "node"}
			return nil
		},
		deployment.Build: func(ctx context.Context, j *job.Job) error {
			layer, err := j.Put(ctx, writing("layer"))
			j.Release = &deployment.Release{Number: j.Number, Commit: j.Commit, Layers: []deployment.Layer{{Blob: layer}}}
			return err
		},
		deployment.Gate: func(ctx context.Context, j *job.Job) (err error) {
			j.Output.Printf("passed the gate")
			j.Handshake.Tools = 1
			j.Handshake.Catalog, err = j.Put(ctx, writing(catalog))
			return err
		},
	}
	for kind, result := range results {
		storetest.Run(h.t, func(ctx context.Context) error {
			return h.Work(ctx, kind, 2, func(ctx context.Context, j *job.Job) error {
				if step := steps[kind]; step != nil {
					if err := step(ctx, j); err != nil {
						return err
					}
				}
				return result(ctx, j)
			})
		})
	}
}

// origin is what a fetcher would find: the ref "pinned" stands for a commit.
func origin(source deployment.Source) deployment.Origin {
	o := deployment.Origin{ID: 42, FullName: source.Owner + "/" + source.Repo, Writable: true}
	if source.Ref != "pinned" {
		o.Ref = "refs/heads/" + cmp.Or(source.Ref, "main")
	}
	return o
}

func writing(text string) func(io.Writer) error {
	return func(w io.Writer) error { _, err := io.WriteString(w, text); return err }
}

func from(source string) client.DeployRequest {
	return client.DeployRequest{Source: must(deployment.ParseSource(source))}
}

func (h *harness) follow(s client.Server) client.Deployment {
	return must(h.api.Follow(h.ctx, s.Name, s.Deployment.ID, func(client.Event) error { return nil }))
}

// live deploys, and returns the server's record once that has gone live.
func (h *harness) live(request client.DeployRequest) deployment.Server {
	h.t.Helper()
	s := must(h.api.Deploy(h.ctx, request))
	equal(h.t, h.follow(s).State, deployment.Live)
	return h.record(s.Name)
}

func (h *harness) team() string { return must(h.Store.Teams.List(h.ctx, ">"))[0].Key }

func (h *harness) record(name string) deployment.Server {
	return get(h, h.Store.Servers, get(h, h.Store.Names, store.ServerKey(h.team(), name)))
}

func (h *harness) reconcile(after time.Duration) {
	check(h.control.Reconcile(h.ctx, time.Now().Add(after)))
}

// token connects, and returns the new secret.
func (h *harness) token(request client.ConnectRequest) string {
	for _, endpoint := range must(h.api.Connect(h.ctx, request)).Servers {
		return strings.TrimPrefix(endpoint.Headers["Authorization"], "Bearer ")
	}
	return ""
}

func (h *harness) raw(secret, method, path string, body io.Reader) (status int, reply string) {
	request := must(http.NewRequestWithContext(h.ctx, method, h.url+path, body))
	if secret != "" {
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func get[T any](h *harness, b store.Bucket[T], key string) T {
	value, _, err := b.Get(h.ctx, key)
	check(err)
	return value
}

func count[T any](h *harness, b store.Bucket[T]) int { return len(must(b.List(h.ctx, ">"))) }

// await returns once a record meets a condition.
func await[T any](h *harness, b store.Bucket[T], key string, done func(T) bool) {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	_ = b.Watch(ctx, key, nil, func(e store.Entry[T]) error {
		if done(e.Value) {
			cancel()
		}
		return nil
	})
	check(h.ctx.Err())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T { check(err); return value }

func failure[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, err error, code client.Code, words string) {
	t.Helper()
	if client.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %q: %v; want %q with %q", client.CodeOf(err), err, code, words)
	}
}
