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
)

// platform is a `slipway up` on a new data folder, with its default settings.
type platform struct {
	*process
	env []string
}

func startPlatform(s *stage) (*platform, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	address, data := "127.0.0.1:"+port, filepath.Join(s.dir, "data")
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLIPWAY_") || strings.HasPrefix(v, "LOG_LEVEL=") })
	p := &platform{env: append(env, "SLIPWAY_DATA="+data)}
	if p.process, err = s.start(p.env, s.slipway, "up", "--listen", address, "--data", data); err != nil {
		return nil, err
	}
	return p, p.await(s.ctx, "ready", 20*time.Millisecond, func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, err = os.Stat(filepath.Join(data, "client.json"))
		return err == nil && response.StatusCode == http.StatusOK
	})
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
