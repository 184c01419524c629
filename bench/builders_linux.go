package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
)

const waitingBuilds = 16

// builderRows times a burst of deploys on one cluster, with all of its builders running and with one.
func builderRows() []row {
	return []row{{"builders", "seconds for 16 builds that wait", target{timesFaster, 3.5}, func(s *stage) ([]contender, error) {
		nats, source := filepath.Join(s.dir, "nats-server"), filepath.Join(s.dir, "source")
		if err := cmp.Or(clustertest.BuildNATS(".", nats), os.CopyFS(source, os.DirFS("bench/testdata/echo")), os.CopyFS(source, os.DirFS("bench/testdata/waiting"))); err != nil {
			return nil, err
		}
		c, err := clustertest.New(clustertest.Config{Dir: s.dir, Slipway: s.slipway, NATS: nats, Env: ownEnvironment()})
		s.cleanup(func() { _ = c.Stop() })
		if err != nil {
			return nil, err
		}
		with := func(builders int) contender {
			return contender{fmt.Sprint("builders: ", builders), func(s *stage) (float64, error) {
				err := c.Start()
				for _, spare := range c.Of("builder")[builders:] {
					err = cmp.Or(err, spare.Stop())
				}
				for _, builder := range c.Of("builder")[:builders] { // one that has just started looks for runtimes
					err = cmp.Or(err, (&process{pid: builder.PID()}).settle(s.ctx))
				}
				if err != nil {
					return 0, err
				}
				p := &platform{env: append(ownEnvironment(), "SLIPWAY_URL="+c.URL, "SLIPWAY_TOKEN="+c.Token)}
				return seconds(func() error { return p.deployAtOnce(s, source) })
			}}
		}
		return []contender{with(4), with(1)}, nil
	}}}
}

func (p *platform) deployAtOnce(s *stage, source string) error {
	var group errgroup.Group
	for n := range waitingBuilds {
		group.Go(func() error {
			_, err := p.cli(s, "deploy", source, "--name", fmt.Sprint("s", n))
			return err
		})
	}
	return group.Wait()
}
