package main

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	megabyte = 1 << 20
	warmUp   = 2 * time.Second
)

func gatewayRows() []row {
	many, one := load{32, (*client).echo}, load{1, (*client).echo}
	latency := func(o outcome) float64 { return median(o.latencies) * 1000 }
	bytesOf := func(name string, megabytes int) row {
		return loadRow(name, "MB/s, 1 client", target{atLeast, 2}, "echo", load{1, large(megabytes * megabyte)},
			func(o outcome) float64 { return o.perSecond() * float64(megabytes) })
	}
	return []row{
		loadRow("calls", "calls/s, 32 clients", target{atLeast, 4}, "echo", many, outcome.perSecond),
		loadRow("calls-sdk", "calls/s, 32 clients", target{kind: atLeast}, "sdk", many, outcome.perSecond),
		loadRow("latency", "median ms, 1 client", target{atMost, 0.6}, "echo", one, latency),
		loadRow("latency-sdk", "median ms, 1 client", target{kind: atMost}, "sdk", one, latency),
		bytesOf("1mb", 1),
		bytesOf("16mb", 16),
		{"gateway/memory", "MB, idle, one server", target{atMost, 0.5}, idleMemory("Pss")},
		{"gateway/memory-anon", "MB that is no file's, idle, one server", target{kind: atMost}, idleMemory("Pss_Anon")},
	}
}

// gateway puts the stdio server in a folder behind an HTTP endpoint.
type gateway struct {
	name  string
	start func(s *stage, server string) (*process, endpoint, error)
	// oneSession has all clients share a session.
	oneSession bool
}

func gateways() []gateway {
	return []gateway{
		{name: "slipway", start: startSlipway},
		{name: "mcp-proxy", start: startMCPProxy},
		{name: "supergateway", start: startSupergateway},
	}
}

// loadRow keeps each gateway running from round to round, so that Node's compiler has warmed to it.
func loadRow(name, unit string, t target, server string, l load, figure func(outcome) float64) row {
	return row{"gateway/" + name, unit, t, func(s *stage) (contenders []contender, _ error) {
		all := gateways()
		if l.clients > 1 {
			// It starts a server for each session, which may cost it more than it gains.
			all = append(all, gateway{"supergateway, one session", startSupergateway, true})
		}
		for _, g := range all {
			p, sessions, broken := g.open(s, server, l.clients)
			next := 1
			if broken == nil {
				_, broken = l.run(s, sessions, next, warmUp)
			}
			contenders = append(contenders, contender{g.name, func(s *stage) (float64, error) {
				if broken != nil {
					return 0, broken
				}
				if err := p.record(s); err != nil {
					return 0, err
				}
				next += l.clients * idsPerClient
				o, err := l.run(s, sessions, next, s.duration)
				if err != nil {
					return 0, err
				}
				return figure(o), nil
			}})
		}
		return contenders, nil
	}}
}

// idleMemory weighs a new gateway that has served one call and gone quiet.
func idleMemory(field string) func(*stage) ([]contender, error) {
	return func(*stage) (contenders []contender, _ error) {
		for _, g := range gateways() {
			contenders = append(contenders, contender{g.name, func(s *stage) (float64, error) { return g.weigh(s, field) }})
		}
		return contenders, nil
	}
}

func (g gateway) weigh(s *stage, field string) (float64, error) {
	p, sessions, err := g.open(s, "echo", 1)
	if err != nil {
		return 0, err
	}
	if _, err := (load{1, (*client).echo}).run(s, sessions, 1, 0); err != nil {
		return 0, err
	}
	if err := p.settle(s.ctx); err != nil {
		return 0, err
	}
	bytes, err := p.memory(field)
	return bytes / megabyte, err
}

func (g gateway) open(s *stage, server string, clients int) (*process, []endpoint, error) {
	p, e, err := g.start(s, server)
	if err != nil {
		return nil, nil, err
	}
	if g.oneSession {
		clients = 1
	}
	sessions := make([]endpoint, clients)
	for i := range sessions {
		if sessions[i], err = openSession(s, e); err != nil {
			return nil, nil, err
		}
	}
	return p, sessions, nil
}

func startSlipway(s *stage, server string) (*process, endpoint, error) {
	p, err := startPlatform(s)
	if err != nil {
		return nil, endpoint{}, err
	}
	source, _ := filepath.Abs(filepath.Join("bench/testdata", server))
	if _, err := p.cli(s, "deploy", source, "--name", server); err != nil {
		return nil, endpoint{}, err
	}
	e, err := p.connect(s, server)
	return p.process, e, err
}

// Both peers run stateful, since stateless they set up a session, or a whole
// process, for each call; and with no log and no store of events for resumption.

func startMCPProxy(s *stage, server string) (*process, endpoint, error) {
	return startPeer(s, server, func(peers, port, entry string) []string {
		return []string{
			filepath.Join(peers, "node_modules/.bin/mcp-proxy"), "--host", "127.0.0.1", "--port", port,
			"--server", "stream", "--no-eventStore", "--no-modern", "--", s.node.Path, entry,
		}
	})
}

func startSupergateway(s *stage, server string) (*process, endpoint, error) {
	return startPeer(s, server, func(peers, port, entry string) []string {
		return []string{
			"--require", filepath.Join(peers, "loopback.cjs"), filepath.Join(peers, "node_modules/.bin/supergateway"), "--port", port,
			"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--stdio", "exec node '" + entry + "'",
		}
	})
}

func startPeer(s *stage, server string, args func(peers, port, entry string) []string) (*process, endpoint, error) {
	peers, peersErr := s.installed("peers")
	app, appErr := s.installed(server)
	port, portErr := freePort()
	if err := cmp.Or(peersErr, appErr, portErr); err != nil {
		return nil, endpoint{}, err
	}
	env := append([]string{"NODE_ENV=production"}, s.offline...)
	p, err := s.start(env, append([]string{s.node.Path}, args(peers, port, filepath.Join(app, "index.js"))...)...)
	if err != nil {
		return nil, endpoint{}, err
	}
	address := "127.0.0.1:" + port
	return p, endpoint{URL: "http://" + address + "/mcp"}, p.await(s.ctx, "listening", 20*time.Millisecond, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// installed returns a copy of a folder under testdata with its dependencies, made once a run.
func (s *stage) installed(name string) (string, error) {
	dir, staging := filepath.Join(s.scratch, name), filepath.Join(s.dir, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.CopyFS(staging, os.DirFS(filepath.Join("bench/testdata", name))); err != nil {
		return "", err
	}
	if _, err := s.output(staging, s.online, s.words("npm install --ignore-scripts --no-audit --no-fund")...); err != nil {
		return "", err
	}
	return dir, os.Rename(staging, dir)
}
