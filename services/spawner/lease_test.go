package spawner_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/telemetry"
	"github.com/slipway-mcp/slipway/services/spawner"
)

const shortLease = 4 * time.Second

func withShortLease(t *testing.T, cfg *spawner.Config) {
	stream, err := cfg.Bus.JS.Stream(t.Context(), "KV_nodes")
	if err == nil {
		config := stream.CachedInfo().Config
		config.MaxAge, config.Duplicates = shortLease, shortLease
		_, err = cfg.Bus.JS.UpdateStream(t.Context(), config)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// wire is a connection to NATS that can be made to carry nothing for a while, with neither end told.
type wire struct {
	server nats.InProcessConnProvider
	cut    sync.RWMutex
}

func (w *wire) InProcessConn() (net.Conn, error) {
	far, err := w.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	client, near := net.Pipe()
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(gated{to, &w.cut}, from)
		_ = to.Close()
	}
	go carry(far, near)
	go carry(near, far)
	return client, nil
}

type gated struct {
	to  io.Writer
	cut *sync.RWMutex
}

func (g gated) Write(p []byte) (int, error) {
	g.cut.RLock()
	to := g.to
	g.cut.RUnlock()
	return to.Write(p)
}

// rewire gives a spawner a connection of its own, and returns what cuts it.
func rewire(t *testing.T, cfg *spawner.Config) (cut func() (mend func())) {
	w := &wire{server: cfg.Bus.Conn.Opts.InProcessServer}
	b, err := bus.Connect("", bus.Spawner, nats.InProcessServer(w))
	if err == nil {
		t.Cleanup(b.Close)
		cfg.Bus = b
		cfg.Store, err = store.Open(t.Context(), b)
	}
	if err != nil {
		t.Fatal(err)
	}
	return func() func() {
		w.cut.Lock()
		mend := sync.OnceFunc(w.cut.Unlock)
		t.Cleanup(mend)
		return mend
	}
}

// node is a further spawner of a rig.
type node struct {
	*rig
	id  string
	cut func() (mend func())
}

func (r *rig) node() string {
	id, err := os.ReadFile(filepath.Join(r.Dir, "node"))
	r.must(err)
	return strings.TrimSpace(string(id))
}

func (r *rig) join(change ...func(*spawner.Config)) node {
	n := node{rig: &rig{T: r.T, Config: r.Config, server: r.server}}
	n.Dir, n.Metrics, n.Machine = r.TempDir(), telemetry.NewMetrics(), ""
	n.cut = rewire(r.T, &n.Config)
	for _, change := range change {
		change(&n.Config)
	}
	var err error
	n.Sandbox, err = sandbox.Open(sandbox.Config{Dir: n.Dir})
	r.must(err)
	n.run()
	r.Cleanup(func() { n.stop(); r.must(n.Sandbox.Close()) })
	n.id = n.node()
	r.eventually("the node's lease", func() bool { return !r.Store.Gone(r.Context(), n.id) })
	return n
}

func startQuick(t *testing.T) *rig {
	return startWith(t, func(cfg *spawner.Config, _ *sandbox.Config) { withShortLease(t, cfg) })
}

func (r *rig) as(member string) *client {
	c := r.connect("legacy")
	c.member = member
	return c
}

func (r *rig) recordOf(member string) deployment.Instance {
	record, _, _ := r.Store.Instances.Get(r.Context(), r.server+"."+member)
	return record
}

func (r *rig) metric(series string) float64 {
	page := httptest.NewRecorder()
	r.Metrics.Handler().ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
	_, rest, _ := strings.Cut(page.Body.String(), "\nslipway_"+series+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(line, 64)
	if err != nil {
		r.Fatalf("there is no series %s", series)
	}
	return value
}

const writeNote, readNote = `"path":"/data/note","text":"mine"`, `"path":"/data/note"`

func TestACutOffNodeStopsItsProcessesAndOnlyInstancesWithoutDataMove(t *testing.T) {
	r := startQuick(t)
	r.deploy(r.built("legacy", "v1"))
	r.stop()
	lost, ada, bob, eve := r.join(), r.as("ada"), r.as("bob"), r.as("eve")
	born := ada.call("who", "")
	equal(r, "write", bob.call("write", writeNote), "written")
	equal(r, "data recorded by the time of the response", r.recordOf("bob").Data, true)
	equal(r, "write", eve.call("write", writeNote), "written")
	r.run()

	mend := lost.cut()
	r.eventually("the instances reaped", func() bool {
		return r.instance().Node != lost.id && r.recordOf("bob").State == deployment.Stranded && r.recordOf("eve").State == deployment.Stranded
	})
	r.eventually("no process on the node that is cut off", func() bool { return lost.metric(`instances{state="running"}`) == 0 })
	if again := ada.call("who", ""); again == born || !strings.HasPrefix(again, "v1 ") {
		t.Errorf("after %q came %q", born, again)
	}
	equal(r, "holder", r.instance().Node, r.node())
	r.contains(bob.call("read", readNote), lost.id, "slipway restore", "slipway restart fixture --discard-data")
	r.must(r.Store.Instances.Put(t.Context(), r.server+".eve", r.recordOf("eve").Released()))
	r.contains(eve.call("read", readNote), "ENOENT")

	mend()
	r.eventually("the node back", func() bool { return r.recordOf("bob").State != deployment.Stranded })
	equal(r, "data that waited", bob.call("read", readNote), "mine")
	var aside []string
	r.eventually("the discarded data set aside", func() bool {
		aside, _ = filepath.Glob(filepath.Join(lost.Dir, "superseded", "*", "note"))
		return len(aside) == 1
	})
	r.contains(aside[0], r.server+".eve")
	r.stop()
	r.contains(eve.call("read", readNote), "ENOENT")
	equal(r, "holder after a clean stop", r.recordOf("eve").Node, lost.id)
}

func TestASpawnerThatIsAloneOutlastsAStall(t *testing.T) {
	r := startQuick(t)
	r.deploy(r.built("legacy", "v1"))
	r.stop()
	n, ada := r.join(func(cfg *spawner.Config) { cfg.Alone = true }), r.as("ada")
	born := ada.call("who", "")
	mend := n.cut()
	r.eventually("the lease expired", func() bool { return r.Store.Gone(t.Context(), n.id) })
	mend()
	equal(r, "the process", ada.call("who", ""), born)
}

func TestASpawnerOnACopyOfADataFolderIsRefused(t *testing.T) {
	r := start(t)
	r.eventually("the lease", func() bool { return !r.Store.Gone(t.Context(), r.node()) })
	twin := r.Config
	twin.Dir = t.TempDir()
	r.must(os.WriteFile(filepath.Join(twin.Dir, "node"), []byte(r.node()), 0o600))
	s, err := spawner.New(t.Context(), twin)
	r.must(err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := s.Run(ctx); err == nil || !strings.Contains(err.Error(), "a copy of this data folder") {
		t.Errorf("got %v", err)
	}
	equal(r, "the first has lost its lease", r.Store.Gone(t.Context(), r.node()), false)
}

func TestABurstIsSpreadAndATeamsLimitHoldsAcrossNodes(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Process.Memory = 64 << 30 }) // so that the machine's own changes do not count
	r.deploy(r.built("legacy", "v1"))
	other, members := r.join(), []string{"a", "b", "c", "d"}
	var calls sync.WaitGroup
	var there atomic.Int32
	for _, member := range members {
		calls.Go(func() {
			if r.contains(r.as(member).call("who", ""), "v1"); r.recordOf(member).Node == other.id {
				there.Add(1)
			}
		})
	}
	if calls.Wait(); there.Load() == 0 || there.Load() == 4 {
		t.Fatalf("%d of 4 went to one node", there.Load())
	}

	awake := func() float64 {
		return r.metric(`instances{state="running"}`) + other.metric(`instances{state="running"}`)
	}
	r.must(r.Store.Teams.Put(t.Context(), "team", store.Team{ID: "team", Limits: map[store.Limit]int64{store.LimitInstances: 1}}))
	r.eventually("one instance awake", func() bool { return awake() == 1 })
	_, held := r.as("a").begin(t.Context(), toolCall("hold", `"ms":60000`))
	for _, member := range members[1:] {
		r.contains(r.as(member).call("who", ""), "every other instance is busy")
	}
	r.as("a").call("go", "")
	<-held
	for _, member := range members[1:] {
		r.contains(r.as(member).call("who", ""), "v1")
	}
}

func TestANodeThatDoesNotFitGetsNeitherTheGateNorTheInstance(t *testing.T) {
	r := startWith(t, func(cfg *spawner.Config, _ *sandbox.Config) { cfg.Machine = "plan9/mips" })
	r.contains(r.gate(r.built("legacy", "v0")).Error.Cause, "this machine is plan9/mips")
	fitting := r.join()
	for range 2 {
		r.deploy(r.built("legacy", "v1"))
	}
	r.must(r.Store.Instances.Put(t.Context(), r.server+".bob", deployment.Instance{Server: r.server, Member: "bob", Node: r.node(), Epoch: 1}))
	for _, member := range []string{"ada", "bob"} {
		r.contains(r.as(member).call("who", ""), "v1")
		equal(r, member+"'s node", r.recordOf(member).Node, fitting.id)
	}
}

func TestSavedDataIsUnpackedWholeElsewhere(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	ada := r.as("ada")
	save := func() (saved bus.Saved) {
		reply, err := r.Bus.Conn.Request(bus.SaveSubject(r.node()), []byte(r.server+".ada"), time.Minute)
		r.must(err)
		r.must(json.Unmarshal(reply.Data, &saved))
		return saved
	}
	born := ada.call("who", "")
	equal(r, "saved with no data", save(), bus.Saved{})
	ada.call("write", writeNote)
	from, odd := filepath.Join(r.Dir, "data", r.server, "ada"), "-a\n\\ \xff"
	r.must(errors.Join(os.Mkdir(from+"/empty", 0o700), os.WriteFile(from+"/"+odd, []byte("odd"), 0o400), os.Symlink("/etc/passwd", from+"/link")))
	saved := save()
	equal(r, "error", saved.Error, "")
	equal(r, "the process after a backup", ada.call("who", ""), born)

	blob, err := r.Store.Blobs.Put(t.Context(), r.server, func(w io.Writer) error {
		return r.Store.Uploads.Get(t.Context(), saved.Blob.Name, func(from io.Reader) error { _, err := io.Copy(w, from); return err })
	})
	r.must(err)
	r.must(r.Store.Instances.Put(t.Context(), r.server+".bob", deployment.Instance{Server: r.server, Member: "bob", Saved: blob, Data: true}))
	equal(r, "restored", r.as("bob").call("read", readNote), "mine")
	equal(r, "write", r.as("bob").call("write", writeNote), "written")
	to := filepath.Join(r.Dir, "data", r.server, "bob")
	for name, mode := range map[string]os.FileMode{"empty": os.ModeDir | 0o700, odd: 0o400, "link": os.ModeSymlink | 0o777} {
		info, err := os.Lstat(filepath.Join(to, name))
		r.must(err)
		equal(r, name, info.Mode(), mode)
	}
	equal(r, "bound to its node", r.recordOf("bob").Bound(), true)
	equal(r, "the blob that its record names", r.recordOf("bob").Saved, deployment.Blob{})
	r.must(r.Store.Blobs.Get(t.Context(), blob.Name, func(io.Reader) error { return nil })) // a backup may be reading it

	r.stop()
	r.must(os.RemoveAll(to))
	r.run()
	r.contains(r.as("bob").call("read", readNote), "its data is missing from node "+r.node())
}

func TestMetricsCountWakesRestartsAndReleases(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	ada := r.as("ada")
	ada.call("exit", `"code":3`)
	for series, want := range map[string]float64{
		`wake_duration_seconds_count{tier="dormant"}`: 1, `wake_duration_seconds_count{tier="frozen"}`: 0,
		`restarts_total{cause="exit"}`: 1, `restarts_total{cause="memory"}`: 0, `instances{state="stopped"}`: 0,
		`cache_lookups_total{cache="release",result="miss"}`: 1, `egress_denied_total{phase="run"}`: 0,
	} {
		equal(r, series, r.metric(series), want)
	}
	equal(r, "a hit", r.metric(`cache_lookups_total{cache="release",result="hit"}`) > 0, true)
	equal(r, "releases in memory", r.metric(`tmpfs_bytes{use="releases"}`) > 0, true)
}
