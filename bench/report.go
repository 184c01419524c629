package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// target bounds the ratio between slipway and the best of its baselines.
type target struct {
	kind  targetKind
	ratio float64
}

type targetKind int

const (
	timesFaster targetKind = iota // the baseline's time over slipway's is at least the ratio
	atLeast                       // slipway's rate over the baseline's
	atMost                        // slipway's cost over the baseline's
)

func (t target) String() string {
	if t.ratio == 0 {
		return "no target"
	}
	return fmt.Sprintf([]string{"target %g× faster", "target at least %g×", "target at most %g×"}[t.kind], t.ratio)
}

// judge compares medians, and returns the ratio in the target's own terms.
func (t target) judge(slipway, baseline float64) (ratio float64, met bool) {
	if ratio = slipway / baseline; t.kind == timesFaster {
		ratio = baseline / slipway
	}
	if t.kind == atMost {
		return ratio, ratio <= t.ratio
	}
	return ratio, ratio >= t.ratio
}

func (t target) best(baselines []result) result {
	byMedian := func(a, b result) int { return cmp.Compare(median(a.samples), median(b.samples)) }
	if t.kind == atLeast {
		return slices.MaxFunc(baselines, byMedian)
	}
	return slices.MinFunc(baselines, byMedian)
}

// report prints a row. A miss is a finding; only a row that could not be judged is an error.
func report(w io.Writer, r row, results []result) error {
	fmt.Fprintf(w, "\n%s, %s\n", r.name, r.unit)
	for _, result := range results {
		if result.err != nil {
			first, _, _ := strings.Cut(result.err.Error(), "\n")
			fmt.Fprintf(w, "  %-26s fails: %s\n", result.name, first)
			continue
		}
		fmt.Fprintf(w, "  %-26s %8s (%s to %s)\n", result.name,
			figure(median(result.samples)), figure(slices.Min(result.samples)), figure(slices.Max(result.samples)))
	}
	if results[0].err != nil {
		return results[0].err
	}
	baselines := slices.DeleteFunc(slices.Clone(results[1:]), func(r result) bool { return r.err != nil })
	if len(baselines) == 0 {
		return errors.Join(errors.New("no baseline ran"), results[1].err)
	}
	best := r.target.best(baselines)
	ratio, met := r.target.judge(median(results[0].samples), median(best.samples))
	verdict := ": MISS"
	if r.target.ratio == 0 {
		verdict = ""
	} else if met {
		verdict = ": met"
	}
	fmt.Fprintf(w, "  %.2f× against %s; %s%s\n", ratio, best.name, r.target, verdict)
	return nil
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// figure keeps three significant digits, and all of a whole number's.
func figure(value float64) string {
	return fmt.Sprintf("%.*f", int(min(4, max(0, 2-math.Floor(math.Log10(value))))), value)
}
