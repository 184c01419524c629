package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

func TestDoctorInstallsOnlyWhatIsMissing(t *testing.T) {
	for _, c := range []struct {
		programs string
		root     bool
		want     string
	}{
		{"bwrap node npm python3 uv", false, "[] <nil>"},
		{"apt-get node python3", true, "--no-install-recommends bubblewrap npm python3-pip]]"},
		{"dnf sudo", false, "[[sudo dnf install -y bubblewrap]]"},
		{"apk bwrap python3", true, "[[apk add py3-pip]]"},
		{"dnf", false, "as root, run: dnf install -y bubblewrap"},
		{"", true, "install bubblewrap with it"},
	} {
		has := func(program string) bool { return slices.Contains(strings.Fields(c.programs), program) }
		if got := fmt.Sprint(installCommands(has, c.root)); !strings.Contains(got, c.want) {
			t.Errorf("with %q got %s, want %s", c.programs, got, c.want)
		}
	}
}

func TestDoctorTriesTheHostsModuleProxy(t *testing.T) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	for setting, want := range map[string]string{proxy.URL + ",direct": proxy.URL + "<nil>", "direct": "go env -w GOPROXY="} {
		t.Setenv("GOPROXY", setting)
		if got := fmt.Sprint(checkModuleProxies(t.Context(), toolchain.New(toolchain.Config{}))); !strings.Contains(got, want) {
			t.Errorf("with %s got %s, want %s", setting, got, want)
		}
	}
}

func TestDoctorTriesGitHubsCredentials(t *testing.T) {
	github, err := githubtest.New()
	if err != nil {
		t.Fatal(err)
	}
	defer github.Close()
	expect := func(want string, env ...string) {
		t.Helper()
		settings := map[string]string{"SLIPWAY_GITHUB_API_URL": github.URL}
		for _, variable := range env {
			name, value, _ := strings.Cut(variable, "=")
			settings[name] = value
		}
		got := fmt.Sprint(checkGitHub(t.Context(), t.TempDir(), func(name string) string { return settings[name] }))
		if !strings.Contains(got, want) || strings.Contains(got, "ghp_") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("run slipway github setup")
	if asked := github.Requests(); len(asked) > 0 {
		t.Errorf("with no credentials it asked for %v", asked)
	}
	expect("accepts the token", "SLIPWAY_GITHUB_TOKEN="+github.Token)
	expect("may have expired; start slipway with a token", "SLIPWAY_GITHUB_TOKEN=ghp_old")
	expect("needs both its id and its key", "SLIPWAY_GITHUB_APP_ID=1")
	expect("/installations/new", github.AppEnv()...)
	if _, err := github.Create("acme/weather", nil, githubtest.Options{Installed: true}); err != nil {
		t.Fatal(err)
	}
	expect("accepts the App", github.AppEnv()...)
}
