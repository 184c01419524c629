//go:build containers && linux

// Package containers tests the image and the settings of deploy/compose, on a Docker engine on this machine.
package containers

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// patience is how long anything may take on a loaded machine.
const patience = 3 * time.Minute

// platform is the stack without Prometheus and Grafana, and with a stand-in for GitHub.
type platform struct {
	*stack
	github *githubtest.Server
	url    string // of the proxy
}

func startPlatform(t *testing.T) *platform {
	github, err := githubtest.New()
	require.NoError(t, err)
	t.Cleanup(github.Close)
	p := &platform{stack: newStack(t), github: github}
	p.start("init", testcontainers.WithWaitStrategy(wait.ForExit()))

	// It must wait for NATS, whose names have no address yet.
	p.join("webhook", testcontainers.WithEnv(map[string]string{"SLIPWAY_GITHUB_WEBHOOK_SECRET": github.WebhookSecret}))
	var hosts []string
	for _, name := range []string{"nats-1", "nats-2", "nats-3"} {
		p.join(name)
		address, err := p.replicas[name][0].ContainerIP(t.Context())
		require.NoError(t, err)
		hosts = append(hosts, name+":"+address)
	}
	serving := testcontainers.WithWaitStrategyAndDeadline(patience, wait.ForLog(`"serving"`).WithStartupTimeout(patience))
	for _, name := range []string{"control", "gateway", "builder", "spawner"} {
		p.join(name, serving, testcontainers.WithEnv(map[string]string{"SLIPWAY_FREEZE_AFTER": "2s", "SLIPWAY_MEMORY": "200MiB"}))
	}
	// The stand-in is on this machine's loopback, so the fetcher is on this machine's network.
	p.start("fetcher", serving,
		testcontainers.WithEnv(map[string]string{"SLIPWAY_GITHUB_API_URL": github.URL, "SLIPWAY_GITHUB_TOKEN": github.Token,
			"SLIPWAY_POLL_INTERVAL": "1h", "SLIPWAY_METRICS_LISTEN": ""}),
		testcontainers.WithHostConfigModifier(func(h *container.HostConfig) {
			h.NetworkMode, h.ExtraHosts = "host", hosts
		}))
	p.join("proxy")
	address, err := p.replicas["proxy"][0].ContainerIP(t.Context())
	require.NoError(t, err)
	p.url = "http://" + address + ":7420"
	return p
}

// in runs a command in a service's last replica, which tests leave alive.
func (p *platform) in(service string, command ...string) (output string, ok bool) {
	all := p.replicas[service]
	code, reader, err := all[len(all)-1].Exec(p.t.Context(), command, exec.Multiplexed())
	require.NoError(p.t, err)
	text, err := io.ReadAll(reader)
	require.NoError(p.t, err)
	return string(text), code == 0
}

// run is the CLI as the operator has it, in control's container.
func (p *platform) run(args ...string) string {
	output, ok := p.in("control", append([]string{"slipway"}, args...)...)
	require.True(p.t, ok, "slipway %q:\n%s", args, output)
	return output
}

func (p *platform) awaitStatus(name, text string) {
	eventually(p.t, "the status has "+text, func() bool {
		output, _ := p.in("control", "slipway", "status", name, "--json")
		return strings.Contains(output, text)
	})
}

// headers are what slipway connect gives a client.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

// connect returns a way to call a server's tools through the proxy, each time with a new client of the official SDK.
func (p *platform) connect(name string) func(tool string) (string, error) {
	var config struct {
		MCPServers map[string]struct{ Headers headers }
	}
	require.NoError(p.t, json.Unmarshal([]byte(p.run("connect", name, "--json")), &config))
	web := &http.Client{Transport: config.MCPServers[name].Headers, Timeout: time.Minute}
	return func(tool string) (string, error) {
		transport := &mcp.StreamableClientTransport{Endpoint: p.url + "/t/default/" + name + "/mcp", HTTPClient: web}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "containers", Version: "1"}, nil).Connect(p.t.Context(), transport, nil)
		if err != nil {
			return "", err
		}
		defer session.Close()
		reply, err := session.CallTool(p.t.Context(), &mcp.CallToolParams{Name: tool})
		if err != nil {
			return "", err
		}
		return reply.Content[0].(*mcp.TextContent).Text, nil
	}
}

// eventually polls, since from outside there is no event to wait for.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
