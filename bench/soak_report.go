package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// reading is one figure of a sample. It either has a bound, or must stay flat within a share of itself.
type reading struct {
	name         string
	value        float64
	bounded      bool
	bound, slack float64
}

func flat(name string, value, slack float64) reading {
	return reading{name: name, value: value, slack: slack}
}

func bounded(name string, value float64, bound int) reading {
	return reading{name: name, value: value, bounded: true, bound: float64(bound)}
}

// judgeSoak prints the samples, and fails on what has passed its bound in any, or has grown: it is higher in each of the
// last three than in any of the three that end the first half.
func judgeSoak(out io.Writer, samples [][]reading) (failed error) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	last := samples[len(samples)-1]
	for _, part := range []struct {
		heading string
		bounded bool
	}{{"must stay flat", false}, {"kept by design", true}} {
		fmt.Fprintf(w, "\n%s\tfirst\twarm\tlast\tat most\t\n", part.heading)
		unchanged := 0
		for _, r := range last {
			if r.bounded != part.bounded {
				continue
			}
			values, over := series(samples, r.name)
			warm, end, most := slices.Max(values[len(values)/2-3:len(values)/2]), r.value, r.bound
			if !r.bounded {
				end, most = slices.Min(values[len(values)-3:]), warm*(1+r.slack)
				over = end > most
			}
			verdict := ""
			if over {
				verdict, failed = "FAIL", errors.Join(failed, fmt.Errorf("%s went past its limit: %.1f", r.name, values))
			} else if isStream(r) && slices.Min(values) == slices.Max(values) {
				unchanged++
				continue
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", r.name, short(values[0]), short(warm), short(end), short(most), verdict)
		}
		if unchanged > 0 {
			fmt.Fprintf(w, "and %d streams that never changed\n", unchanged)
		}
	}
	return errors.Join(failed, w.Flush())
}

func isStream(r reading) bool { return !r.bounded && strings.HasSuffix(r.name, ", bytes") }

// series returns a reading's value in each sample, and whether any passed its bound.
func series(samples [][]reading, name string) (values []float64, over bool) {
	values = make([]float64, len(samples))
	for i, sample := range samples {
		for _, r := range sample {
			if r.name == name {
				values[i], over = r.value, over || r.bounded && r.value > r.bound
			}
		}
	}
	return values, over
}

func short(value float64) string { return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) }
