package main

import (
	"cmp"
	"fmt"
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
	rows := []row{
		compare("calls", "ms for 1,000 calls, 32 clients", 1.2, (*fleet).call),
		compare("wake", "seconds", 1.2, (*fleet).wake),
		compare("deploy", "seconds", 1.2, (*fleet).redeploy),
		{"scale/memory", "kB for each server", target{atMost, 1.2}, func(s *stage) ([]contender, error) {
			fleets, err := open(s)
			half := func(i int) func(*stage) (float64, error) {
				return func(*stage) (float64, error) { return fleets[0].growth[i] / 1000 / ((many - few) / 2), nil }
			}
			return []contender{{"the second half", half(1)}, {"the first half", half(0)}}, err
		}},
		compare("cli/apply", "seconds", 3, (*fleet).apply),
	}
	for _, line := range commands {
		rows = append(rows, compare("cli/"+line, "seconds", 3, func(f *fleet, s *stage) (float64, error) { return f.command(s, strings.Fields(line)...) }))
	}
	for _, p := range pages {
		rows = append(rows, compare("page"+p.path, "seconds", 3, func(f *fleet, s *stage) (float64, error) { return f.page(s, p.path, p.shows) }))
	}
	return rows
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
		if memory[i], err = f.memory("Pss"); err != nil {
			return nil, err
		}
	}
	f.growth = [2]float64{memory[1] - memory[0], memory[2] - memory[1]}
	for n := range min(size, awake) {
		if err := f.echo(s, n); err != nil {
			return nil, err
		}
	}
	if err := f.fillLogs(s); err != nil {
		return nil, err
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
