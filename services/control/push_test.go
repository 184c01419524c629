package control_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

// fussy is a gate that refuses the commit "broken", the variable BAD, and the commit "needy" without A and B.
func fussy(_ context.Context, j *job.Job) error {
	if env := j.Settings.Env; j.Commit.SHA == "broken" || env["BAD"] != "" || j.Commit.SHA == "needy" && (env["A"] == "" || env["B"] == "") {
		return errors.New("did not start")
	}
	return nil
}

// holding is a step that waits until released is closed.
func holding(released <-chan struct{}) job.Handler {
	return func(ctx context.Context, _ *job.Job) error {
		select {
		case <-released:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}

// head records a push as the fetcher would, and lets control decide on it.
func (h *harness) head(server deployment.Server, sha string, adjust ...func(*deployment.Head)) client.Server {
	head := deployment.Head{Origin: origin(server.Source), SHA: sha, Asked: time.Now()}
	for _, f := range adjust {
		f(&head)
	}
	check(h.Store.Heads.Put(h.ctx, server.ID, head))
	h.reconcile(0)
	h.reconcile(0) // the first may have lost to a write that opened nothing
	return h.status()
}

func (h *harness) status() client.Server { return must(h.api.Status(h.ctx, "weather")) }

func TestTwoReplicasDeployEachHeadOnce(t *testing.T) {
	h := start(t)
	h.boot()
	h.work(map[deployment.Job]job.Handler{deployment.Gate: fussy})
	server := h.live(from("acme/weather"))
	for i, sha := range []string{"one", "broken", "two", "one"} {
		ended := h.follow(h.head(server, sha))
		equal(t, fmt.Sprint(ended.Trigger, ended.Commit.SHA, ended.State == deployment.Live), fmt.Sprint(deployment.ByPush, sha, sha != "broken"))
		equal(t, h.head(server, sha).Deployment.Number, i+2)
	}
	for i := range 10 {
		check(h.Store.Heads.Put(h.ctx, server.ID, deployment.Head{Origin: server.Origin, SHA: fmt.Sprint("burst", i), Asked: time.Now()}))
	}
	await(h, h.Store.Servers, server.ID, func(s deployment.Server) bool { return s.Live.Release.Commit.SHA == "burst9" })
}

func TestHeadsThatMustNotBeDeployed(t *testing.T) {
	h := start(t)
	h.work(nil)
	before := time.Now()
	server := h.live(from("acme/weather#main"))
	for _, adjust := range []func(*deployment.Head){
		func(head *deployment.Head) { head.Origin.ID++ },
		func(head *deployment.Head) { head.Origin.Ref += "2" },
		func(head *deployment.Head) { head.SHA = server.Live.Release.Commit.SHA },
		func(head *deployment.Head) { head.Asked = before },
	} {
		equal(t, h.head(server, "new", adjust).Deployment.Number, 1)
	}
	equal(t, count(h, h.Store.Heads), 0) // the stale one makes way for a force-push back to it
	held := h.head(server, "new", func(head *deployment.Head) { head.Held = "its checks failed" })
	equal(t, fmt.Sprint(held.Deployment.Number, " ", held.AutoDeploy.Held), "1 its checks failed")

	must(h.api.Configure(h.ctx, "weather", client.SettingsRequest{AutoDeploy: new(deployment.Off)}))
	equal(t, h.head(server, "new").Deployment.Number, 1)
	must(h.api.Configure(h.ctx, "weather", client.SettingsRequest{AutoDeploy: new(deployment.OnPush)}))
	equal(t, h.head(server, "new").Deployment.Number, 2)
	check(h.api.Remove(h.ctx, "weather", false))
	equal(t, count(h, h.Store.Heads), 0)
}

func TestAChangedRefIsFollowedThoughItsDeploymentFails(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(_ context.Context, j *job.Job) error {
		if j.Trigger == deployment.ByDeploy {
			return errors.New("did not build")
		}
		return nil
	}})
	fail := func(source string) deployment.Server {
		equal(t, h.follow(must(h.api.Deploy(h.ctx, from(source)))).State, deployment.Failed)
		return h.record("weather")
	}
	first := fail("acme/weather")
	equal(t, h.follow(h.head(first, "fixed")).State, deployment.Live)
	second := fail("acme/weather#next")
	equal(t, h.head(first, "old").Deployment.Number, 3)
	equal(t, h.follow(h.head(second, "new")).Commit.SHA, "new")
	fail("acme/weather#pinned")
	equal(t, h.head(second, "newer").Deployment.Number, 5)
}

func TestAPushWaitsForADeployToResolveAndKeepsItsSettings(t *testing.T) {
	h := start(t)
	fetch, gate := make(chan struct{}), make(chan struct{})
	h.work(map[deployment.Job]job.Handler{
		deployment.Fetch: func(ctx context.Context, j *job.Job) error {
			if j.Number == 2 {
				return holding(fetch)(ctx, j)
			}
			return nil
		},
		deployment.Gate: func(ctx context.Context, j *job.Job) error {
			if j.Number == 2 {
				return holding(gate)(ctx, j)
			}
			return nil
		},
	})
	server, request := h.live(from("acme/weather")), from("acme/weather")
	request.Args = []string{"--new"}
	opened := must(h.api.Deploy(h.ctx, request))
	await(h, h.Store.Deployments, server.ID+"."+opened.Deployment.ID, func(d deployment.Deployment) bool { return d.Claimed })
	equal(t, h.head(server, "pushed").Deployment.Number, 2)
	close(fetch)
	await(h, h.Store.Servers, server.ID, func(s deployment.Server) bool { return s.Live.Release.Commit.SHA == "pushed" })
	equal(t, strings.Join(h.record("weather").Live.Settings.Args, " "), "--new")
}

func TestAPushMadeWhileControlWasDownFollowsARenameAndANewDefaultBranch(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.live(from("acme/weather"))
	h.halt()
	head := deployment.Head{Origin: origin(from("newco/climate#trunk").Source), SHA: "late", Asked: time.Now()}
	check(h.Store.Heads.Put(h.ctx, server.ID, head))
	h.boot()
	await(h, h.Store.Servers, server.ID, func(s deployment.Server) bool { return s.Live.Release.Commit.SHA == "late" })
	equal(t, h.status().Source.String()+" "+h.status().AutoDeploy.Ref, "newco/climate refs/heads/trunk")
}

func TestAnUnchangedPushKeepsItsProcesses(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(_ context.Context, j *job.Job) error {
		j.Unchanged = j.Commit.SHA == "docs"
		return nil
	}})
	server := h.live(from("acme/weather"))
	h.follow(h.head(server, "docs"))
	equal(t, h.status().Commit+h.record("weather").Live.Since, "docs"+server.Newest)
	equal(t, h.follow(h.head(server, "code")).ID, h.record("weather").Live.Since)
}
