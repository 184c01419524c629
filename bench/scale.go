package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const few, many, awake = 10, 1000, 50

// natsCache outlasts the ten seconds for which NATS keeps the blocks that it has used.
const natsCache = 15 * time.Second

// fleet is a platform with many echo servers, named by their numbers.
type fleet struct {
	*platform
	size     int
	sessions []endpoint // of the first
	calls    int
	logged   int // lines, by the first
	// growth is the memory that the first half of its servers added, and the second.
	growth [2]float64
}

func scaleRows() []row {
	// Installing takes minutes, so the rows share the fleets.
	var fleets []*fleet
	var broken error
	var once sync.Once
	open := func(s *stage) ([]*fleet, error) {
		once.Do(func() {
			large, err := openFleet(s.lasting, many)
			small, failed := openFleet(s.lasting, few)
			fleets, broken = []*fleet{large, small}, cmp.Or(err, failed)
		})
		return fleets, broken
	}
	compare := func(name, unit string, ratio float64, sample func(*fleet, *stage) (float64, error)) row {
		return row{"scale/" + name, unit, target{atMost, ratio}, func(s *stage) (contenders []contender, _ error) {
			fleets, err := open(s)
			for _, f := range fleets {
				contenders = append(contenders, contender{fmt.Sprint(f.size, " servers"), func(s *stage) (float64, error) { return sample(f, s) }})
			}
			return contenders, err
		}}
	}
	return []row{
		compare("calls", "ms for 1,000 calls, 32 clients", 1.2, (*fleet).call),
		compare("wake", "seconds", 1.2, (*fleet).wake),
		compare("deploy", "seconds", 1.2, (*fleet).redeploy),
		compare("ls", "seconds", 3, func(f *fleet, s *stage) (float64, error) { return f.command(s, "ls") }),
		compare("ls-json", "seconds", 3, func(f *fleet, s *stage) (float64, error) { return f.command(s, "ls", "--json") }),
		compare("export", "seconds", 3, func(f *fleet, s *stage) (float64, error) { return f.command(s, "export") }),
		compare("apply", "seconds", 3, (*fleet).apply),
		compare("logs", "seconds", 3, (*fleet).logs),
		compare("page", "seconds", 3, (*fleet).page),
		{"scale/memory", "kB for each server", target{atMost, 1.2}, func(s *stage) ([]contender, error) {
			fleets, err := open(s)
			half := func(i int) func(*stage) (float64, error) {
				return func(*stage) (float64, error) { return fleets[0].growth[i] / 1000 / ((many - few) / 2), nil }
			}
			return []contender{{"the second half", half(1)}, {"the first half", half(0)}}, err
		}},
	}
}

func openFleet(s *stage, size int) (_ *fleet, err error) {
	if s.dir, err = os.MkdirTemp(s.scratch, ""); err != nil { // each needs a data folder of its own
		return nil, err
	}
	f := &fleet{}
	if f.platform, err = startPlatform(s, "SLIPWAY_FREEZE_AFTER=1h", "SLIPWAY_DORMANT_AFTER=2h"); err != nil {
		return nil, err
	}
	var memory [3]float64
	for i, upTo := range []int{few, (few + size) / 2, size} {
		var group errgroup.Group
		group.SetLimit(4)
		for ; f.size < upTo; f.size++ {
			n := f.size
			group.Go(func() error { return f.deploy(s, n) })
		}
		if err := cmp.Or(group.Wait(), f.settle(s.ctx)); err != nil {
			return nil, err
		}
		time.Sleep(natsCache)
		if memory[i], err = f.memory(); err != nil {
			return nil, err
		}
	}
	f.growth = [2]float64{memory[1] - memory[0], memory[2] - memory[1]}
	for n := range min(size, awake) {
		if err := f.echo(s, n); err != nil {
			return nil, err
		}
	}
	e, err := f.connect(s, "s0")
	for i := 0; i < 32 && err == nil; i++ {
		var session endpoint
		session, err = openSession(s, e)
		f.sessions = append(f.sessions, session)
	}
	return f, err
}

func (f *fleet) deploy(s *stage, n int) error {
	source, _ := filepath.Abs("bench/testdata/echo")
	_, err := f.cli(s, "deploy", source, "--name", fmt.Sprint("s", n))
	return err
}

func (f *fleet) echo(s *stage, n int) error {
	_, err := f.api.Call(s.ctx, fmt.Sprint("s", n), slipway.CallRequest{Tool: "echo", Arguments: []byte(`{"text":"awake"}`)})
	return err
}

func (f *fleet) call(s *stage) (float64, error) {
	f.calls += len(f.sessions) * idsPerClient
	o, err := load{len(f.sessions), (*client).echo}.run(s, f.sessions, f.calls, s.duration)
	return 1e6 / o.perSecond(), cmp.Or(err, f.settle(s.ctx))
}

// wake times the first call to a server that was stopped and started, which leaves it dormant.
func (f *fleet) wake(s *stage) (float64, error) {
	_, stopped := f.api.Stop(s.ctx, "s1")
	server, started := f.api.Start(s.ctx, "s1")
	if err := cmp.Or(stopped, started, f.settle(s.ctx)); err != nil {
		return 0, err
	}
	if server, _ = f.api.Status(s.ctx, server.Name); len(server.Instances) != 1 || server.Instances[0].State != deployment.Dormant {
		return 0, fmt.Errorf("the instance is not dormant: %+v", server.Instances)
	}
	return f.timed(s, func() error { return f.echo(s, 1) })
}

func (f *fleet) redeploy(s *stage) (float64, error) {
	took, err := f.timed(s, func() error { return f.deploy(s, 2) })
	return took, cmp.Or(err, f.settle(s.ctx))
}

func (f *fleet) command(s *stage, args ...string) (float64, error) {
	return f.timed(s, func() error { _, err := f.cli(s, args...); return err })
}

// apply times a dry run of the fleet's own export.
func (f *fleet) apply(s *stage) (float64, error) {
	file := filepath.Join(s.dir, "servers.toml")
	text, err := f.cli(s, "export")
	if err := cmp.Or(err, os.WriteFile(file, text, 0o600)); err != nil {
		return 0, err
	}
	return f.command(s, "apply", file, "--dry-run")
}

// logs first has a server print 100 lines for each server of the fleet, no faster than a log takes them.
func (f *fleet) logs(s *stage) (float64, error) {
	for ; f.logged < 100*f.size; f.logged += 1000 {
		_, err := f.api.Call(s.ctx, "s0", slipway.CallRequest{Tool: "print", Arguments: []byte(`{"lines":1000}`)})
		if err := cmp.Or(err, f.settle(s.ctx)); err != nil {
			return 0, err
		}
	}
	return f.command(s, "logs", "s0")
}

// page times the dashboard's list of servers.
func (f *fleet) page(s *stage) (float64, error) {
	link, err := f.api.SignInLink(s.ctx)
	if err != nil {
		return 0, err
	}
	session, err := f.api.OpenSession(s.ctx, link.Code)
	request, failed := http.NewRequestWithContext(s.ctx, http.MethodGet, f.url+"/teams/default", nil)
	if err := cmp.Or(err, failed); err != nil {
		return 0, err
	}
	host := sha256.Sum256([]byte(request.Host))
	request.AddCookie(&http.Cookie{Name: fmt.Sprintf("slipway-%x-session", host[:4]), Value: session.Secret})
	return f.timed(s, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(text), "s0") || response.Request.URL.Path != request.URL.Path {
			err = fmt.Errorf("%s answered %s, and lists no server", response.Request.URL, response.Status)
		}
		return err
	})
}
