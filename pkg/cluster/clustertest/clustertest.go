//go:build linux

// Package clustertest runs a real cluster on loopback, each NATS server and each service in a process of its own.
package clustertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// NATS is the kind of process that is no service of slipway's.
const NATS = "nats"

// Config says what to run.
type Config struct {
	Dir           string   // an empty folder
	Slipway, NATS string   // the programs
	Env, Flags    []string // of every service
	// Counts has how many processes run each service, where that is not as in usual.
	Counts map[string]int
}

// usual is how many processes run each service.
func usual() map[string]int {
	return map[string]int{"control": 2, "webhook": 1, "fetcher": 1, "builder": 4, "spawner": 2, "gateway": 2}
}

// Cluster is to be stopped, even if it did not start.
type Cluster struct {
	URL, Token  string // of the proxy in front; the operator's
	NATSURLs    string
	Credentials string
	Processes   []*Process

	front *http.Server // nil while the cluster is stopped, so that connections are refused
}

// BuildNATS builds the nats-server that the module in a folder requires.
func BuildNATS(module, program string) error {
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "github.com/nats-io/nats-server/v2")
	build.Dir, build.Env = module, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// New prepares a cluster, and starts only the proxy in front of it.
func New(cfg Config) (*Cluster, error) {
	// Addresses of its own let it use fixed ports.
	network := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256)) //nolint:gosec // no secret
	c := &Cluster{Credentials: filepath.Join(cfg.Dir, "credentials")}
	if err := c.listen(); err != nil {
		return c, err
	}
	out, err := exec.Command(cfg.Slipway, "cluster", "init", "--json", c.Credentials, network+"1", network+"2", network+"3").Output()
	var made struct{ NATS string }
	if err := errors.Join(err, json.Unmarshal(out, &made)); err != nil {
		return c, fmt.Errorf("slipway cluster init: %w", err)
	}
	c.NATSURLs = made.NATS
	add := func(kind string, n int) *Process {
		p := &Process{Kind: kind, Name: fmt.Sprint(kind, "-", n), Address: fmt.Sprint(network, len(c.Processes)+1, ":7420"), Env: cfg.Env}
		p.Data = filepath.Join(cfg.Dir, p.Name)
		c.Processes = append(c.Processes, p)
		return p
	}
	for n := 1; n <= 3; n++ {
		p := add(NATS, n)
		p.Address = fmt.Sprint(network, n, ":4222")
		p.Args, p.dir = []string{cfg.NATS, "-c", "nats.conf"}, filepath.Join(c.Credentials, p.Name)
		p.Data = filepath.Join(p.dir, "data")
	}
	for service, count := range usual() {
		if given, ok := cfg.Counts[service]; ok {
			count = given
		}
		for n := 1; n <= count; n++ {
			p := add(service, n)
			p.Metrics = strings.Replace(p.Address, ":7420", ":7421", 1)
			p.Args = slices.Concat([]string{cfg.Slipway, "serve", service, "--json", "--nats", c.NATSURLs, "--credentials", c.Credentials,
				"--data", p.Data, "--listen", p.Address, "--metrics-listen", p.Metrics, "--public-url", c.URL}, cfg.Flags)
		}
	}
	return c, nil
}

// Start starts every process that is not running, and returns when each serves.
func (c *Cluster) Start() error {
	for _, stage := range [][]*Process{c.Of(NATS), c.Processes} {
		var group errgroup.Group
		for _, p := range stage {
			group.Go(p.Start)
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	if err := c.listen(); err != nil {
		return err
	}
	login, err := os.ReadFile(filepath.Join(c.Of("control")[0].Data, "client.json"))
	return errors.Join(err, json.Unmarshal(login, &struct{ Token *string }{&c.Token}))
}

// Of returns the processes of a service, or of NATS.
func (c *Cluster) Of(kind string) []*Process {
	return slices.DeleteFunc(slices.Clone(c.Processes), func(p *Process) bool { return p.Kind != kind })
}

// Stop stops every process, NATS last, and fails unless each ends cleanly.
func (c *Cluster) Stop() (err error) {
	for _, stage := range []string{"webhook gateway", "fetcher builder spawner", "control", NATS} {
		var group errgroup.Group
		for kind := range strings.FieldsSeq(stage) {
			for _, p := range c.Of(kind) {
				group.Go(p.Stop)
			}
		}
		err = errors.Join(err, group.Wait())
	}
	if c.front != nil {
		err, c.front = errors.Join(err, c.front.Close()), nil
	}
	return err
}

// Log is what the services have logged.
func (c *Cluster) Log() string {
	var all strings.Builder
	for _, p := range c.Processes {
		if p.Kind != NATS {
			all.WriteString(p.Log())
		}
	}
	return all.String()
}
