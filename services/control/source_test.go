package control_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

func TestOnlyReplaceForgetsWhichRepositoryAServerCameFrom(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Fetch: func(_ context.Context, j *job.Job) error {
		if j.Number > 1 {
			return &deployment.Failure{Cause: "not fetched"}
		}
		return nil
	}})
	h.live(from("acme/weather"))
	request := from("acme/weather#v2")
	h.follow(must(h.api.Deploy(h.ctx, request)))
	server := h.record("weather")
	equal(t, fmt.Sprint(server.Origin.ID, " ", server.Follows()), "42 off")
	request.Replace = true
	h.follow(must(h.api.Deploy(h.ctx, request)))
	equal(t, h.record("weather").Origin, deployment.Origin{})

	request.Name, request.Source = "weather", from("other/rain").Source
	h.follow(must(h.api.Deploy(h.ctx, request)))
	equal(t, h.status().Spec, "github:acme/weather#"+server.Live.Release.Commit.SHA)
}

func TestAPushThatGitHubFailedIsTriedAgainUntilItIsLive(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Fetch: func(_ context.Context, j *job.Job) error {
		if sha := j.Commit.SHA; sha == "down" || sha == "gone" || sha == "flaky" && j.Retries < 2 {
			return &deployment.Failure{Cause: "not fetched", Passing: sha != "gone"}
		}
		return nil
	}})
	server := h.live(from("acme/weather"))
	for sha, want := range map[string]string{"down": "7 failed", "gone": "0 failed", "flaky": "2 live"} {
		first := h.follow(h.head(server, sha))
		for range 7 {
			h.reconcile(2 * time.Hour)
			h.follow(h.status())
		}
		last := h.status().Deployment
		equal(t, fmt.Sprint(last.Number-first.Number, " ", last.State), want)
	}
}

func TestARemoteServerBeginsAtTheGateWithItsCredentialsSealed(t *testing.T) {
	h := start(t)
	h.work(nil)
	request := from("https://me:hunter2@mcp.weather.example/mcp?key=hunter2")
	request.Env = map[string]string{"x-api-key": "k"}
	server := h.live(request)
	equal(t, server.Live.Release.URL, "https://mcp.weather.example/mcp")
	equal(t, h.status().Deployment.Phases[1].State, deployment.Starting)
	opened := map[string]string{}
	for name, id := range server.Settings.Env {
		opened[name] = must(h.key.Open(h.ctx, server.ID, id))
	}
	equal(t, fmt.Sprint(server.Live.Release.Endpoint(opened)), "https://mcp.weather.example/mcp?key=hunter2map[Authorization:Basic bWU6aHVudGVyMg== X-Api-Key:k]")
	equal(t, strings.Contains(fmt.Sprintf("%#v", server), "hunter2"), false)

	request.Env = map[string]string{"transfer-encoding": "chunked"}
	refused(t, failure(h.api.Deploy(h.ctx, request)), client.Invalid, "Transfer-Encoding cannot be set")
	request = from("acme/weather")
	request.Replace = true
	refused(t, failure(h.api.Deploy(h.ctx, request)), client.SourceDiffers, "sent as headers")
}

func TestABuildLogIsChosenByNumber(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(_ context.Context, j *job.Job) error {
		j.Output.Printf("build %d", j.Number)
		return nil
	}})
	h.live(from("acme/weather"))
	h.live(from("acme/weather"))
	equal(t, h.logs(client.LogsRequest{Build: true, Deployment: 1, Follow: true}), "build 1\npassed the gate\n")
	refused(t, h.api.Logs(h.ctx, "weather", client.LogsRequest{Build: true, Deployment: 3}, nil), client.NotFound, "its newest is 2")
}
