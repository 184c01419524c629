// Command bench measures bin/slipway against its baselines, from the outside.
// Run it from the repository's root with `make bench`; docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"
)

func rows() []row {
	return slices.Concat(deployRows(), pushRows(), wakeRows(), uploadRows(), gatewayRows(), builderRows(), scaleRows(), growthRows())
}

// options are the command's flags.
type options struct {
	slipway  string
	rounds   int
	duration time.Duration
	profiles string
	soak     time.Duration
}

func main() {
	var o options
	pattern := flag.String("rows", "", "run the rows whose names match this regular expression")
	list := flag.Bool("list", false, "name the rows and their targets, and run nothing")
	flag.StringVar(&o.slipway, "slipway", "bin/slipway", "the binary to measure")
	flag.IntVar(&o.rounds, "rounds", 5, "samples of each contender, after one that is thrown away")
	flag.DurationVar(&o.duration, "duration", 500*time.Millisecond, "how long a sample of calls lasts")
	flag.StringVar(&o.profiles, "profile", "", "keep a CPU profile of slipway for each row in this folder; needs perf")
	flag.DurationVar(&o.soak, "soak", 0, "in place of the rows, work one platform for this long and look for leaks")
	flag.Parse()
	if err := run(o, *pattern, *list); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, pattern string, list bool) error {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return fmt.Errorf("-rows: %w", err)
	}
	chosen := slices.DeleteFunc(rows(), func(r row) bool { return !wanted.MatchString(r.name) })
	switch {
	case len(chosen) == 0:
		return fmt.Errorf("no row matches %q; -list names them", pattern)
	case o.rounds < 1 || o.duration <= 0:
		return errors.New("-rounds and -duration must be above zero")
	case list:
		for _, r := range chosen {
			fmt.Printf("%-24s %s\n", r.name, r.target)
		}
		return nil
	case runtime.GOOS != "linux":
		return errors.New("slipway is measured with its sandbox on, which needs Linux")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h, err := openHost(ctx, o)
	if err != nil {
		return err
	}
	defer os.RemoveAll(h.scratch)
	if o.soak > 0 {
		return h.within(ctx, func(s *stage) error { return runSoak(s, o.soak) })
	}
	fmt.Printf("%s\n%d rounds; median (lowest to highest)\n", h.describe(), o.rounds)
	return h.within(ctx, func(s *stage) error { h.lasting = s; return h.runRows(ctx, chosen) })
}

func (h *host) runRows(ctx context.Context, chosen []row) error {
	var broken []error
	for _, r := range chosen {
		results, err := r.run(ctx, h)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			err = report(os.Stdout, r, results)
		}
		if err != nil {
			broken = append(broken, fmt.Errorf("%s: %w", r.name, err))
		}
	}
	return errors.Join(broken...)
}
