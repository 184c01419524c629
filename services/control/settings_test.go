package control_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

func setting(name string) client.SettingsRequest {
	return client.SettingsRequest{Env: map[string]string{name: "x"}}
}

// configure returns how a change ended, the release that is then live, and what is pending.
func (h *harness) configure(request client.SettingsRequest) string {
	ended := h.follow(must(h.api.Configure(h.ctx, "weather", request)).Server)
	return fmt.Sprintf("%s %d %v", ended.State, h.status().Release, h.status().Pending)
}

func TestSettingsThatBreakTheLiveReleaseAreUndone(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Gate: fussy})
	server := h.live(from("acme/weather"))
	equal(t, h.configure(setting("A")), "live 1 []")
	equal(t, h.configure(client.SettingsRequest{Env: map[string]string{"A": "y", "BAD": "x"}}), "failed 1 []")
	h.reconcile(day)
	equal(t, h.follow(h.head(server, "next")).State, deployment.Live)
	equal(t, must(h.key.Open(h.ctx, server.ID, h.record("weather").Live.Settings.Env["A"])), "x")
}

func TestSecretsFinishAReleaseThatFailedForWantOfThem(t *testing.T) {
	h := start(t)
	h.work(map[deployment.Job]job.Handler{deployment.Gate: fussy})
	server := h.live(from("acme/weather"))
	h.follow(h.head(server, "needy"))
	h.reconcile(day)
	equal(t, h.configure(setting("A")), "failed 1 [A]")
	equal(t, h.configure(setting("B")), "live 2 []")
	h.checkWhole(h.record("weather").Live.Release)

	h.follow(h.head(server, "broken"))
	rotate := setting("A")
	equal(t, h.configure(rotate), "failed 2 [A]")
	rotate.Live = true
	equal(t, h.configure(rotate), "live 2 []")
	equal(t, h.head(server, "broken").Deployment.Trigger, deployment.BySettings)
}

func TestAChangeDuringABuildKeepsItsCommit(t *testing.T) {
	h := start(t)
	building := make(chan struct{})
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(ctx context.Context, j *job.Job) error {
		if j.Number != 2 {
			return nil
		}
		close(building)
		return holding(nil)(ctx, j)
	}})
	h.head(h.live(from("acme/weather")), "slow")
	<-building
	equal(t, h.configure(setting("A")), "live 3 []")
	equal(t, h.status().Commit, "slow")
}

func TestBadSettingsChangeNothing(t *testing.T) {
	h := start(t)
	h.work(nil)
	h.live(from("acme/weather"))
	for body, words := range map[string]string{
		`{"env":{"PATH":"x"}}`:                     "cannot be set",
		`{"env":{"A":"x"},"unset":["B"]}`:          "has no variable",
		`{"env":{"A":"x"},"auto_deploy":"always"}`: "push, checks or off",
		`{"hidden_tools":[""]}`:                    "not the name of a tool",
	} {
		if status, reply := h.raw(h.secret, "POST", "/api/v1/teams/default/servers/weather/settings", strings.NewReader(body)); status/100 != 4 || !strings.Contains(reply, words) {
			t.Errorf("%s: got %d %s, want %q", body, status, reply, words)
		}
	}
	equal(t, count(h, h.Store.Secrets), 0)
	equal(t, must(h.api.Configure(h.ctx, "weather", client.SettingsRequest{Hidden: []string{"greet"}, Args: []string{}})).Opened, false)
	equal(t, fmt.Sprint(h.record("weather").Count, h.record("weather").Hidden), "1 [greet]")
}
