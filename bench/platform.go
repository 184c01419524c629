package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
)

// platform is a `slipway up` on a new data folder, with its default settings but for those given.
type platform struct {
	*process
	env []string
	url string
	api *slipway.Client
}

func startPlatform(s *stage, settings ...string) (*platform, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	address, data := "127.0.0.1:"+port, filepath.Join(s.dir, "data")
	p := &platform{env: slices.Concat(ownEnvironment(), settings, []string{"SLIPWAY_DATA=" + data}), url: "http://" + address}
	if p.process, err = s.start(p.env, s.slipway, "up", "--listen", address, "--data", data); err != nil {
		return nil, err
	}
	return p, p.await(s.ctx, "ready", 20*time.Millisecond, func() bool {
		response, err := http.Get(p.url + "/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		var login struct{ Token string }
		text, _ := os.ReadFile(filepath.Join(data, "client.json"))
		err = json.Unmarshal(text, &login)
		p.api = slipway.New(p.url, login.Token, "default")
		return err == nil && response.StatusCode == http.StatusOK
	})
}

// ownEnvironment is this program's, less the settings of whoever runs it.
func ownEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLIPWAY_") || strings.HasPrefix(v, "LOG_LEVEL=") })
}

func (p *platform) cli(s *stage, args ...string) ([]byte, error) {
	return s.output(s.dir, p.env, append([]string{s.slipway}, args...)...)
}

// connect returns a server's endpoint as a user's client would be given it.
func (p *platform) connect(s *stage, name string) (endpoint, error) {
	out, err := p.cli(s, "connect", name, "--json")
	if err != nil {
		return endpoint{}, err
	}
	var config struct{ MCPServers map[string]endpoint }
	if err := json.Unmarshal(out, &config); err != nil {
		return endpoint{}, fmt.Errorf("slipway connect: %w", err)
	}
	return config.MCPServers[name], nil
}

// greets checks by a call which code a server runs.
func (p *platform) greets(s *stage, greeting string) error {
	out, err := p.cli(s, "call", serverName, "greet", `{"name":"bench"}`)
	if err == nil && !strings.Contains(string(out), greeting+", bench!") {
		err = fmt.Errorf("the server answers %q, not %s", out, greeting)
	}
	return err
}

// timed profiles and times one operation.
func (p *platform) timed(s *stage, operation func() error) (float64, error) {
	if err := p.record(s); err != nil {
		return 0, err
	}
	return seconds(operation)
}

func seconds(operation func() error) (float64, error) {
	began := time.Now()
	err := operation()
	return time.Since(began).Seconds(), err
}

// record profiles the process, and what it starts, for the rest of a sample that asks for it.
func (p *process) record(s *stage) error {
	if s.profile == "" {
		return nil
	}
	var pids []string
	for _, pid := range tree(p.pid) {
		pids = append(pids, strconv.Itoa(pid))
	}
	_ = os.Remove(s.profile)
	perf, err := s.start(os.Environ(), "perf", "record", "-g", "-F", "999", "-o", s.profile, "-p", strings.Join(pids, ","))
	if err != nil {
		return err
	}
	return perf.await(s.ctx, "recording", 20*time.Millisecond, func() bool {
		info, err := os.Stat(s.profile)
		return err == nil && info.Size() > 0
	})
}
