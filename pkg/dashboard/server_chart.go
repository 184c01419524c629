package dashboard

import (
	"fmt"
	"math"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/audit"
)

// A plot's SVG has one unit across for each bucket and plotHeight up, and is stretched to fit. Its labels are HTML.
const plotHeight = 100

// callTotals sums up some buckets.
type callTotals struct {
	calls, failures, busiest int
	slowest                  float64 // the highest 95th percentile
}

func totalsOf(buckets []audit.Bucket) (t callTotals) {
	for _, b := range buckets {
		t.calls += b.Calls
		t.failures += b.Failures
		t.busiest = max(t.busiest, b.Calls)
		t.slowest = max(t.slowest, b.P95)
	}
	return t
}

// axisTop is a round number that is no less than most, and whose half is whole.
func axisTop(most float64) float64 {
	for unit := 1.0; !math.IsInf(unit, 0); unit *= 10 {
		for _, step := range []float64{2, 4, 6, 10} {
			if most <= step*unit {
				return step * unit
			}
		}
	}
	return most
}

func plotY(value, top float64) float64 { return plotHeight * (1 - value/top) }

// barPath draws a bar for each bucket with a value. One call among thousands still shows.
func barPath(buckets []audit.Bucket, top float64, value func(audit.Bucket) int) string {
	var path strings.Builder
	for x, b := range buckets {
		if n := value(b); n > 0 {
			fmt.Fprintf(&path, "M%d.15 %dV%.1fh.7V%[2]dz", x, plotHeight, min(plotY(float64(n), top), plotHeight-1.5))
		}
	}
	return path.String()
}

// linePath joins neighbours only: a minute with no calls is a gap, not a latency of zero. A lone point is a dot.
func linePath(buckets []audit.Bucket, top float64, value func(audit.Bucket) float64) (line, dots string) {
	move := "M"
	for x, b := range buckets {
		if b.P95 == 0 {
			move = "M"
			continue
		}
		point := fmt.Sprintf("%d.5 %.1f", x, plotY(value(b), top))
		line += move + point
		dots += "M" + point + "h0"
		move = "L"
	}
	return line, dots
}

func latencyText(ms float64) string {
	switch {
	case ms < 10:
		return fmt.Sprintf("%.2g ms", math.Round(ms*10)/10)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 100_000:
		return fmt.Sprintf("%.3g s", ms/1000)
	}
	return fmt.Sprintf("%.0f s", ms/1000)
}
