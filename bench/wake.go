package main

import (
	"cmp"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func wakeRows() []row {
	return []row{
		wakeRow(deployment.Dormant, target{atMost, 1.15}, "SLIPWAY_DORMANT_AFTER=300ms"),
		wakeRow(deployment.Frozen, target{timesFaster, 50}, "SLIPWAY_FREEZE_AFTER=300ms"),
	}
}

// wakeRow times a connected client's call to an instance that has gone to sleep.
func wakeRow(asleep deployment.InstanceState, t target, setting string) row {
	return row{"wake/" + string(asleep), "seconds", t, func(s *stage) ([]contender, error) {
		e := javascript()
		source, app, err := e.installed(s)
		if err != nil {
			return nil, err
		}
		p, err := startPlatform(s, setting)
		if err != nil {
			return nil, err
		}
		c, err := p.deployAndDial(s, source)
		if err != nil {
			return nil, err
		}
		greet := func() error { return c.call("greet", `{"name":"bench"}`, []byte(`"Hello, bench!"`)) }
		if err := greet(); err != nil {
			return nil, err
		}
		wake := func(s *stage) (float64, error) {
			if err := cmp.Or(p.awaitInstance(s, asleep), p.settle(s.ctx)); err != nil {
				return 0, err
			}
			took, err := p.timed(s, greet)
			// Going to sleep again must not fall into the baseline's time.
			return took, cmp.Or(err, p.awaitInstance(s, asleep))
		}
		return []contender{{"slipway", wake}, e.baseline(app)}, nil
	}}
}

func (p *platform) deployAndDial(s *stage, source string) (*client, error) {
	if _, err := p.cli(s, "deploy", source, "--name", serverName); err != nil {
		return nil, err
	}
	e, err := p.connect(s, serverName)
	if err != nil {
		return nil, err
	}
	if e, err = openSession(s, e); err != nil {
		return nil, err
	}
	return dial(s, e)
}

func (p *platform) awaitInstance(s *stage, state deployment.InstanceState) error {
	// The record of a wake is written after the call has been answered, so one look could see the sleep before it.
	looks := 0
	return p.await(s.ctx, string(state), 50*time.Millisecond, func() bool {
		server, err := p.api.Status(s.ctx, serverName)
		if looks++; err != nil || len(server.Instances) != 1 || server.Instances[0].State != state {
			looks = 0
		}
		return looks == 3
	})
}
