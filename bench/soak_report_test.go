package main

import (
	"io"
	"testing"
)

func TestASoakFailsOnGrowthButNotOnWarmingUpOrNoise(t *testing.T) {
	for name, c := range map[string]struct {
		values [periods]float64
		bound  int
		fails  bool
	}{
		"warming up":        {values: [...]float64{10, 50, 100, 100, 100, 100, 100, 100, 100, 100}},
		"a spike":           {values: [...]float64{100, 100, 100, 100, 100, 100, 100, 100, 100, 900}},
		"within its slack":  {values: [...]float64{100, 100, 100, 100, 100, 109, 109, 109, 109, 109}},
		"a leak":            {values: [...]float64{100, 105, 110, 115, 120, 125, 130, 135, 140, 145}, fails: true},
		"a late leak":       {values: [...]float64{0, 0, 0, 0, 0, 0, 0, 1, 1, 1}, fails: true},
		"up to its bound":   {values: [...]float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, bound: 10},
		"once past a bound": {values: [...]float64{1, 11, 3, 4, 5, 6, 7, 8, 9, 10}, bound: 10, fails: true},
	} {
		var samples [][]reading
		for _, value := range c.values {
			r := flat(name, value, 0.1)
			if c.bound > 0 {
				r = bounded(name, value, c.bound)
			}
			samples = append(samples, []reading{r})
		}
		if err := judgeSoak(io.Discard, samples); (err != nil) != c.fails {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
