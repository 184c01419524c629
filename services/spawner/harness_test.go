package spawner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/spawner"
)

var tools = toolchain.New(toolchain.Config{Log: slog.New(slog.DiscardHandler)})

func TestMain(m *testing.M) {
	if err := sandbox.Supervise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// rig is a spawner with a real NATS and a real sandbox, and one server for which it plays control.
type rig struct {
	*testing.T
	spawner.Config
	relay  *relay.Client
	server string
	stop   func()
}

func start(t *testing.T, limits ...func(*spawner.Limits)) *rig {
	return startWith(t, func(cfg *spawner.Config, _ *sandbox.Config) {
		for _, change := range limits {
			change(&cfg.Limits)
		}
	})
}

func startWith(t *testing.T, change func(*spawner.Config, *sandbox.Config)) *rig {
	t.Parallel()
	r := &rig{T: t, server: deployment.NewID()}
	r.Config = spawner.Config{Platform: storetest.New(t), Toolchain: tools, Dir: t.TempDir(), Limits: spawner.DefaultLimits()}
	r.KeyFile = filepath.Join(r.Dir, "secrets.key")
	host := sandbox.Config{Dir: r.Dir}
	change(&r.Config, &host)
	var err error
	r.Sandbox, err = sandbox.Open(host)
	r.must(err)
	r.relay, err = relay.NewClient(r.Platform)
	r.must(err)
	r.must(r.Store.Servers.Put(t.Context(), r.server, deployment.Server{ID: r.server, Team: "team", Name: "fixture"}))
	r.run()
	t.Cleanup(func() {
		r.stop()
		r.relay.Close()
		r.must(r.Sandbox.Close())
		equal(r, "volumes left", len(r.volumes()), 0)
	})
	return r
}

func (r *rig) run() {
	s, err := spawner.New(r.Context(), r.Config)
	r.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		r.must(<-ended)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rig) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is not in %.1000q", part, text)
		}
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never saw %s", what)
		}
	}
}

func (r *rig) volumes() []string {
	found, _ := filepath.Glob(filepath.Join(r.Dir, "deployments", "team", r.server, "*"))
	return found
}

func (r *rig) layer(files map[string]string, paths ...string) deployment.Layer {
	root, err := os.OpenRoot(r.TempDir())
	r.must(err)
	defer root.Close()
	for name, text := range files {
		r.must(errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, []byte(text), 0o644)))
	}
	layer := deployment.Layer{Paths: paths}
	layer.Blob, err = r.Store.Blobs.Put(r.Context(), r.server, func(w io.Writer) (err error) {
		layer.Bytes, err = archive.Pack(r.Context(), w, root, nil)
		return err
	})
	r.must(err)
	return layer
}

// built is a deployment of the fixture as a builder leaves it.
func (r *rig) built(era, version string) deployment.Deployment {
	source, err := os.ReadFile("testdata/server.js")
	r.must(err)
	web, err := os.ReadFile("testdata/web.js")
	r.must(err)
	node, _, err := tools.Select(r.Context(), "node", nil, nil)
	r.must(err)
	files := map[string]string{"server.js": string(source), "web.js": string(web), "version": version, "state/seed": "sown", "node_modules/.keep": ""}
	return deployment.Deployment{ID: deployment.NewID(), Server: r.server, Name: "fixture", Job: deployment.Gate, Release: &deployment.Release{
		Number:  1,
		Layers:  []deployment.Layer{r.layer(files)},
		Runtime: deployment.Runtime{Name: "node", Version: node.Version, Platform: runtime.GOOS + "/" + runtime.GOARCH},
		Command: []string{"node", "/app/server.js"}, Args: []string{era},
	}}
}

func (r *rig) change(change func(*deployment.Server)) {
	_, err := r.Store.Servers.Update(r.Context(), r.server, func(s *deployment.Server) error { change(s); return nil })
	r.must(err)
}

func (r *rig) gate(d deployment.Deployment) deployment.Deployment {
	r.change(func(s *deployment.Server) { s.Newest = d.ID })
	return storetest.Do(r.T, r.Platform, d)
}

func (r *rig) deploy(d deployment.Deployment) deployment.Deployment {
	r.Helper()
	if d = r.gate(d); d.Error != nil {
		r.Fatal(d.Error)
	}
	r.change(func(s *deployment.Server) {
		s.Live = &deployment.Pointer{Deployment: d.ID, Since: d.ID, Release: *d.Release, Settings: d.Settings, Handshake: d.Handshake}
	})
	return d
}

func (r *rig) instance() deployment.Instance {
	record, _, _ := r.Store.Instances.Get(r.Context(), r.server+".ada")
	return record
}

func (r *rig) await(state deployment.InstanceState) {
	r.Helper()
	r.eventually("the instance "+string(state), func() bool { return r.instance().State == state })
}

// client is one connection of one member. What comes before a response goes to heard.
type client struct {
	*rig
	mcp.Client
	member string
	heard  chan mcp.Message
}

func (r *rig) connect(era string) *client {
	who := mcp.Client{Connection: deployment.NewID(), Modern: era == "modern"}
	return &client{rig: r, Client: who, member: "ada", heard: make(chan mcp.Message, 100)}
}

func (c *client) send(ctx context.Context, raw string) mcp.Message {
	value, revision, err := c.Store.Servers.Get(ctx, c.server)
	m := mcp.Trusted(raw)
	if c.Modern && m.IsRequest() {
		m = mcp.Trusted(mcp.ModernRequest(raw, c.Client))
	}
	if err == nil {
		server := &store.Entry[deployment.Server]{Value: value, Revision: revision}
		raw, err = c.relay.Send(ctx, &store.Token{Team: "team", Member: c.member}, server, c.Client, m, func(raw string) error {
			c.heard <- mcp.Trusted(raw)
			return nil
		})
	}
	if err != nil {
		raw = mcp.Failure(m.ID, err)
	}
	return mcp.Trusted(raw)
}

// Every call has the same id and progress token.
func toolCall(tool, arguments string) string {
	return mcp.Request(`"id"`, mcp.CallTool, `{"name":"`+tool+`","arguments":{`+arguments+`},"_meta":{"progressToken":"token"}}`)
}

// text is a tool's answer, or its error.
func text(response mcp.Message) string {
	if err := response.Err(); err != nil {
		return "error: " + err.Error()
	}
	return gjson.Get(response.Result, "content.0.text").Str
}

func (c *client) call(tool, arguments string) string {
	return text(c.send(c.Context(), toolCall(tool, arguments)))
}

// begin makes a call that lasts, and returns once the server has said something about it.
func (c *client) begin(ctx context.Context, raw string) (first mcp.Message, response chan mcp.Message) {
	c.Helper()
	response = make(chan mcp.Message, 1)
	go func() { response <- c.send(ctx, raw) }()
	return c.next(), response
}

func (c *client) next() mcp.Message {
	c.Helper()
	select {
	case m := <-c.heard:
		return m
	case <-time.After(time.Minute):
		c.Fatal("heard nothing")
		return mcp.Message{}
	}
}

func (c *client) listen(filter string) {
	c.Helper()
	first, _ := c.begin(c.Context(), mcp.Request("7", mcp.Listen, `{"notifications":{`+filter+`}}`))
	equal(c.rig, "first notification", first.Method, mcp.Acknowledged)
}
