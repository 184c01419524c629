package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

const sampleTimeout = 5 * time.Minute

// row is one comparison of slipway with its baselines.
type row struct {
	name   string
	unit   string
	target target
	// contenders returns slipway first, then the baselines.
	contenders func(*stage) ([]contender, error)
}

// contender takes one sample, in its row's unit.
type contender struct {
	name   string
	sample func(*stage) (float64, error)
}

// result is a contender's samples, or why it has none.
type result struct {
	name    string
	samples []float64
	err     error
}

// stage owns the processes and files of a row or of one sample.
type stage struct {
	*host
	ctx      context.Context
	dir      string
	profile  string // where a sample's profile goes; empty while measuring
	cleanups []func()
}

// within runs f on a new stage, and clears the stage afterwards.
func (h *host) within(ctx context.Context, f func(*stage) error) error {
	dir, err := os.MkdirTemp(h.scratch, "")
	if err != nil {
		return err
	}
	s := &stage{host: h, ctx: ctx, dir: dir}
	defer os.RemoveAll(dir)
	defer func() {
		for i := len(s.cleanups) - 1; i >= 0; i-- {
			s.cleanups[i]()
		}
	}()
	return f(s)
}

func (s *stage) cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

// run interleaves the contenders, each round starting with the next, so that
// drift in the machine's speed falls on all of them alike.
func (r row) run(ctx context.Context, h *host) (results []result, err error) {
	err = h.within(ctx, func(s *stage) error {
		contenders, err := r.contenders(s)
		if err != nil {
			return err
		}
		results = make([]result, len(contenders))
		for round := range 1 + h.rounds {
			for turn := range contenders {
				i := (round + turn) % len(contenders)
				if results[i].err != nil {
					continue
				}
				var value float64
				results[i].name = contenders[i].name
				if value, results[i].err = contenders[i].take(s, ""); round > 0 {
					results[i].samples = append(results[i].samples, value)
				}
			}
		}
		if h.profiles != "" && results[0].err == nil {
			if _, err := contenders[0].take(s, h.profilePath(r.name)); err != nil {
				return fmt.Errorf("profile: %w", err)
			}
		}
		return nil
	})
	return results, err
}

func (c contender) take(row *stage, profile string) (value float64, err error) {
	ctx, cancel := context.WithTimeout(row.ctx, sampleTimeout+row.duration)
	defer cancel()
	err = row.within(ctx, func(s *stage) (err error) {
		s.profile = profile
		value, err = c.sample(s)
		return err
	})
	return value, err
}
