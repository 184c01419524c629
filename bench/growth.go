package main

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

const tenfold = 10

// input is something of which a platform can have more or less.
type input struct {
	unit  string
	usual int
	// fill gives the platform its input, and returns what a user then does, in the order of rows.
	fill func(*sized, *stage) ([]operation, error)
	rows []string
}

// operation takes one sample, through sized.measure.
type operation func(*stage) (cost, error)

type cost struct{ seconds, mebibytes float64 }

// sized is a platform with one size of an input.
type sized struct {
	*platform
	github     *githubtest.Server
	size       int
	empty      float64 // its resident memory before it had any
	operations []operation
}

// growthRows gives each operation a row of time and one of memory, which share their samples.
func growthRows() (rows []row) {
	for _, in := range inputs() {
		var both []*sized
		var broken error
		var once sync.Once
		for i, name := range in.rows {
			taken := map[*sized][]cost{}
			compare := func(name, unit string, figure func(cost) float64) row {
				return row{"growth/" + name, unit, target{atMost, tenfold}, func(s *stage) (contenders []contender, _ error) {
					once.Do(func() {
						large, err := in.open(s.lasting, tenfold*in.usual)
						small, failed := in.open(s.lasting, in.usual)
						both, broken = []*sized{large, small}, cmp.Or(err, failed)
					})
					if broken != nil {
						return nil, broken
					}
					for _, p := range both {
						next := 0
						contenders = append(contenders, contender{fmt.Sprint(p.size, " ", in.unit), func(s *stage) (float64, error) {
							if next == len(taken[p]) || s.profile != "" {
								c, err := p.operations[i](s)
								if err != nil {
									return 0, err
								}
								taken[p] = append(taken[p], c)
							}
							next++
							return figure(taken[p][next-1]), nil
						}})
					}
					return contenders, nil
				}}
			}
			rows = append(rows, compare(name+"/time", "seconds", func(c cost) float64 { return c.seconds }),
				compare(name+"/memory", "MiB at the peak, over an empty platform", func(c cost) float64 { return c.mebibytes }))
		}
	}
	return rows
}

func (in input) open(s *stage, size int) (p *sized, err error) {
	p = &sized{size: size}
	if s.dir, err = os.MkdirTemp(s.scratch, ""); err != nil { // each needs a data folder of its own
		return nil, err
	}
	if p.github, err = githubtest.New(); err != nil {
		return nil, err
	}
	s.cleanup(p.github.Close)
	if p.platform, err = startPlatform(s, p.github.AppEnv()...); err != nil {
		return nil, err
	}
	if err := p.settle(s.ctx); err != nil {
		return nil, err
	}
	p.empty = statusBytes(p.worker(), "VmRSS")
	p.operations, err = in.fill(p, s)
	return p, err
}

// measure times an operation on an idle platform, and takes the peak of its memory meanwhile.
func (p *sized) measure(s *stage, do func() error) (c cost, err error) {
	const resetPeak = "5"
	if err := cmp.Or(p.settle(s.ctx), os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.worker()), []byte(resetPeak), 0)); err != nil {
		return c, err
	}
	c.seconds, err = p.timed(s, do)
	c.mebibytes = (statusBytes(p.worker(), "VmHWM") - p.empty) / megabyte
	return c, err
}
