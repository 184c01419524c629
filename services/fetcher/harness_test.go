package fetcher_test

import (
	"cmp"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func TestMain(m *testing.M) {
	if err := sandbox.Supervise(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A rig is a running fetcher, with real NATS and volumes, and its GitHub.
type rig struct {
	*testing.T
	fetcher.Config
	github  *githubtest.Server
	logFile string
}

type option func(*fetcher.Config, *githubtest.Server)

func withApp(c *fetcher.Config, s *githubtest.Server) {
	c.GitHub.AppID, c.GitHub.AppKey = s.AppID, s.AppKey
}

func withToken(c *fetcher.Config, s *githubtest.Server) { c.GitHub.Token = s.Token + "\n" }

func newRig(t *testing.T, options ...option) *rig {
	t.Helper()
	r := &rig{T: t, github: must(githubtest.New()), logFile: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(r.github.Close)
	r.Config = fetcher.Config{Platform: storetest.New(t), Dir: t.TempDir(), GitHub: fetcher.GitHub{APIURL: r.github.URL}}
	logFile := must(os.Create(r.logFile))
	t.Cleanup(func() { check(logFile.Close()) })
	r.Config.Log = slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.Sandbox = must(sandbox.Open(sandbox.Config{Dir: t.TempDir(), Disabled: runtime.GOOS != "linux", Log: r.Config.Log}))
	t.Cleanup(func() { check(r.Sandbox.Close()) })
	check(r.Store.Teams.Put(t.Context(), "team", store.Team{ID: "team", Name: store.DefaultTeam}))
	for _, apply := range options {
		apply(&r.Config, r.github)
	}
	storetest.Run(t, must(fetcher.New(r.Config)).Run)
	return r
}

// server is the smallest tree that has a plan, in a folder, with a version to tell commits apart.
func server(dir, version string) map[string]string {
	return map[string]string{dir + "package.json": `{"name":"a","bin":"index.js"}`, dir + "index.js": version}
}

func (r *rig) create(options githubtest.Options) *githubtest.Repo {
	return must(r.github.Create("acme/tools", server("", "first"), options))
}

func tools(ref string) deployment.Source {
	return deployment.Source{Kind: deployment.GitHub, Owner: "acme", Repo: "tools", Ref: ref}
}

// do runs the fetch job, and checks that it leaves no workspace.
func (r *rig) do(d deployment.Deployment) deployment.Deployment {
	r.Helper()
	d.Job = deployment.Fetch
	d.Trigger = cmp.Or(d.Trigger, deployment.BySettings) // which gets no commit status, so calls can be counted
	d = storetest.Do(r.T, r.Platform, d)
	if left := must(filepath.Glob(filepath.Join(r.Dir, "deployments", "*", "*", "*"))); len(left) > 0 {
		r.Errorf("workspaces were left: %q", left)
	}
	return d
}

func (r *rig) fetches(source deployment.Source) deployment.Deployment {
	r.Helper()
	d := r.do(deployment.Deployment{Source: source})
	if d.Error != nil || d.Job != deployment.Build || d.Plan == nil {
		r.Fatalf("fetching %+v ended %s with the job %q due: %v", source, d.State, d.Job, d.Error)
	}
	return d
}

// fails checks that a fetch fails with a next step, and says each of the phrases.
func (r *rig) fails(source deployment.Source, phrases ...string) {
	r.Helper()
	d := r.do(deployment.Deployment{Source: source})
	if d.State != deployment.Failed || d.Error.Phase != deployment.Fetching || d.Error.Next == "" || d.Snapshot.Name != "" {
		r.Fatalf("fetching %+v ended %s with %#v", source, d.State, d.Error)
	}
	contains(r.T, d.Error.Error(), phrases...)
	if all := d.Error.Error() + r.logged(); strings.Contains(all, "token=") || strings.Contains(all, "ghs_") || strings.Contains(all, r.github.Token) {
		r.Errorf("a credential leaked: %s", all)
	}
}

func (r *rig) logged() string { return string(must(os.ReadFile(r.logFile))) }

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}

// snapshot unpacks what a deployment published.
func (r *rig) snapshot(d deployment.Deployment) *os.Root {
	root := must(os.OpenRoot(r.TempDir()))
	r.Cleanup(func() { check(root.Close()) })
	check(r.Store.Blobs.Get(r.Context(), d.Snapshot.Name, func(blob io.Reader) error {
		return archive.Unpack(r.Context(), blob, root, archive.Limits{Bytes: 1 << 20, Files: 100})
	}))
	return root
}

func (r *rig) upload(write func(io.Writer) error) deployment.Source {
	return deployment.Source{Kind: deployment.Upload, Upload: must(r.Store.Uploads.Put(r.Context(), "team", write)).Name}
}
