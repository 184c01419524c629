package control_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

func TestDeployGoesLive(t *testing.T) {
	h := start(t)
	queued := must(h.api.Deploy(h.ctx, from("acme/Weather")))
	equal(t, queued.State, "queued")
	equal(t, queued.URL, publicURL+"/t/default/weather/mcp")
	h.work(nil)
	equal(t, h.follow(queued).State, deployment.Live)

	s := must(h.api.Status(h.ctx, "weather"))
	equal(t, fmt.Sprintln(s.State, s.Commit, s.Release, s.Tools, s.Deployment.Plan.Runtime), "live sha-"+queued.Deployment.ID+" 1 1 node\n")
	equal(t, h.record("weather").Origin.ID, 42)
	equal(t, must(h.api.List(h.ctx))[0].Commit, s.Commit)
}

func TestUpdateKeepsWhatIsNotGiven(t *testing.T) {
	h := start(t)
	h.work(nil)
	request := from("acme/mono#v1")
	request.Name, request.Source.Dir = "files", "packages/files"
	request.Env, request.Args, request.Shared = map[string]string{"A": "1", "B": "2"}, []string{"--ro"}, new(true)
	first := h.live(request)

	request = from("ACME/mono")
	request.Name, request.Env = "files", map[string]string{"B": "3", "C": ""}
	second := h.live(request)
	equal(t, second.Source.String(), "ACME/mono#v1 (packages/files)")
	equal(t, fmt.Sprint(second.Live.Settings.Args, second.Live.Settings.Shared), "[--ro] true")
	equal(t, get(h, h.Store.Deployments, second.ID+"."+second.Newest).Base.Deployment, first.Newest)

	h.reconcile(day)
	equal(t, count(h, h.Store.Secrets), 3)
	for name, want := range map[string]string{"A": "1", "B": "3", "C": ""} {
		equal(t, must(h.key.Open(h.ctx, second.ID, second.Live.Settings.Env[name])), want)
	}

	request.Env, request.Args, request.Shared, request.Source.Ref = nil, []string{}, new(false), "v2"
	third := h.live(request)
	equal(t, fmt.Sprint(third.Live.Settings.Args, third.Live.Settings.Shared, third.Source), "[] false ACME/mono#v2 (packages/files)")
}

func TestAnotherSourceNeedsReplace(t *testing.T) {
	h := start(t)
	h.work(nil)
	first := h.live(from("acme/weather#v1"))
	request := from("stranger/weather")
	refused(t, failure(h.api.Deploy(h.ctx, request)), client.SourceDiffers, "--replace")
	equal(t, h.record("weather").Count, 1)
	request.Replace = true
	second := h.live(request)
	equal(t, second.ID, first.ID)
	equal(t, second.Source.String(), "stranger/weather")
}

func TestFailedUpdateLeavesTheReleaseAndKeepsItsWorkspaceForADay(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(ctx context.Context, j *job.Job) error {
		if j.Number == 1 {
			return nil
		}
		j.Workspace = must(j.Put(ctx, writing("remains")))
		return errors.New("tsc failed")
	}})
	request := from("acme/weather")
	request.Env = map[string]string{"KEY": "old"}
	first := h.live(request)
	request.Env["KEY"] = "new"
	failed := h.follow(must(h.api.Deploy(h.ctx, request)))
	equal(t, failed.Error.Cause, "tsc failed")
	equal(t, failed.Workspace, "slipway workspace weather")
	s := must(h.api.Status(h.ctx, "weather"))
	equal(t, fmt.Sprintln(s.State, s.Release, s.Deployment.State), "live 1 failed\n")

	read := func(r io.Reader) error { equal(t, string(must(io.ReadAll(r))), "remains"); return nil }
	h.reconcile(day * 23 / 24)
	check(h.api.Workspace(h.ctx, "weather", read))
	h.reconcile(day * 25 / 24)
	refused(t, h.api.Workspace(h.ctx, "weather", read), client.NotFound, "24 hours")
	equal(t, must(h.api.Status(h.ctx, "weather")).Deployment.Workspace, "")
	equal(t, len(must(h.Store.Blobs.List(h.ctx, ""))), 2) // the live layer and catalog
	equal(t, must(h.key.Open(h.ctx, first.ID, first.Live.Settings.Env["KEY"])), "old")
}

func TestNewerDeployStopsTheOlder(t *testing.T) {
	h := start(t)
	building, stopped := make(chan struct{}), make(chan struct{})
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(ctx context.Context, j *job.Job) error {
		if j.Number > 1 {
			return nil
		}
		close(building)
		<-ctx.Done()
		close(stopped)
		return ctx.Err()
	}})
	older := must(h.api.Deploy(h.ctx, from("acme/weather")))
	<-building
	equal(t, h.live(from("acme/weather")).Live.Release.Number, 2)
	equal(t, h.follow(older).State, deployment.Superseded)
	<-stopped
}

func TestRacingDeploysOnTwoReplicasLoseNothing(t *testing.T) {
	h := start(t)
	replicas := []*client.Client{h.api, nil}
	h.boot()
	replicas[1] = h.api
	h.work(nil)
	opened := make([]client.Server, 8)
	var racing sync.WaitGroup
	for i := range opened {
		racing.Go(func() {
			request := from("acme/weather")
			request.Env = map[string]string{fmt.Sprint("V", i): "x"}
			opened[i] = must(replicas[i%2].Deploy(h.ctx, request))
			h.reconcile(0)
		})
	}
	racing.Wait()
	slices.SortFunc(opened, func(a, b client.Server) int { return a.Deployment.Number - b.Deployment.Number })
	for i, s := range opened {
		equal(t, s.Deployment.Number, i+1)
		if state := h.follow(s).State; state != deployment.Live && (state != deployment.Superseded || i == 7) {
			t.Fatalf("deployment %d ended %s", i+1, state)
		}
	}
	live := h.record("weather").Live
	equal(t, live.Deployment, opened[7].Deployment.ID)
	equal(t, len(live.Settings.Env), 8)
	equal(t, count(h, h.Store.Servers), 1)
	equal(t, count(h, h.Store.Deployments), 8)
	h.reconcile(day)
	equal(t, count(h, h.Store.Secrets), 8)
}

func TestBadDeploysWriteNothing(t *testing.T) {
	h := start(t)
	const source = `"source":{"kind":"github","owner":"acme","repo":"weather"}`
	for body, words := range map[string]string{
		``:                                   "cannot read the request",
		`{}`:                                 "not supported",
		`{` + source + `} {}`:                "more follows",
		`{` + source + `,"envs":{}}`:         "unknown field",
		`{` + source + `,"name":"a.>"}`:      "not a valid name",
		`{` + source + `,"args":["\u0000"]}`: "NUL",
		`{` + source + `,"env":{"LD_PRELOAD":"x"}}`:                                     "cannot be set",
		`{` + source + `,"env":{"A":"` + "\xff" + `"}}`:                                 "not UTF-8",
		`{` + source + `,"env":{"A":"` + strings.Repeat("x", 32<<10+1) + `"}}`:          "32 KB",
		`{"source":{"kind":"github","owner":"acme","repo":"___"}}`:                      "--name",
		`{"source":{"kind":"github","owner":"acme","repo":"a","dir":"../b"}}`:           "not a folder inside",
		`{"source":{"kind":"upload","path":"/x"}}`:                                      "no upload",
		`{"source":{"kind":"upload","path":"/x","upload":"` + h.foreignUpload() + `"}}`: "no upload",
	} {
		status, reply := h.raw(h.secret, "POST", "/api/v1/teams/default/servers", strings.NewReader(body))
		if status != 400 || !strings.Contains(reply, words) {
			t.Errorf("%.100s: got %d %s, want 400 with %q", body, status, reply, words)
		}
	}
	equal(t, count(h, h.Store.Servers)+count(h, h.Store.Deployments)+count(h, h.Store.Secrets), 0)
	equal(t, count(h, h.Store.Names), 2) // the team and its member
	status, _ := h.raw(h.secret, "POST", "/api/v1/teams/default/servers", strings.NewReader("\uFEFF{\r\n"+source+"}\r\n"))
	equal(t, status, 200)
}

func (h *harness) foreignUpload() string {
	return must(h.Store.Uploads.Put(h.ctx, "another-team", writing("x"))).Name
}

func TestVariablesAreCountedAcrossDeploys(t *testing.T) {
	h := start(t)
	request := from("acme/weather")
	request.Env = map[string]string{}
	for i := range deployment.MaxVariables {
		request.Env[fmt.Sprint("V", i)] = "x"
	}
	must(h.api.Deploy(h.ctx, request))
	request.Env = map[string]string{"V0": "y"}
	must(h.api.Deploy(h.ctx, request))
	request.Env = map[string]string{"ANOTHER": "y"}
	refused(t, failure(h.api.Deploy(h.ctx, request)), client.Invalid, "makes 101")
}
