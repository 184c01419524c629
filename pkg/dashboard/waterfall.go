package dashboard

import (
	"fmt"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// phaseBar is one phase in a waterfall. Its place and its width are percentages.
type phaseBar struct {
	phase          deployment.State
	tone           string
	x, width, took string
}

// waterfallOf lays out the phases that take time, and says how long all took. One that is under way lasts until now.
func waterfallOf(d client.Deployment, now time.Time) (bars []phaseBar, total string) {
	if len(d.Phases) == 0 {
		return nil, ""
	}
	// The phases were timed by several clocks, which may disagree.
	var spans []time.Duration
	var whole, elapsed time.Duration
	for i, phase := range d.Phases {
		if phase.State.Final() {
			break
		}
		end := now
		if i+1 < len(d.Phases) {
			end = d.Phases[i+1].Start
		}
		spans = append(spans, max(0, end.Sub(phase.Start)))
		whole += spans[i]
	}
	const thinnest = 0.6
	percent := func(span time.Duration) float64 { return (100 - thinnest) * float64(span) / float64(max(whole, 1)) }
	for i, span := range spans {
		bar := phaseBar{phase: d.Phases[i].State, tone: "done", took: tookText(span)}
		bar.x, bar.width = fmt.Sprintf("%.1f%%", percent(elapsed)), fmt.Sprintf("%.1f%%", percent(span)+thinnest)
		if last := i == len(spans)-1; last && !d.State.Final() {
			bar.tone = "busy"
		} else if last && d.State != deployment.Live {
			bar.tone = string(d.State)
		}
		bars = append(bars, bar)
		elapsed += span
	}
	return bars, tookText(whole)
}

func tookText(span time.Duration) string {
	switch {
	case span < time.Second:
		return fmt.Sprintf("%d ms", span.Milliseconds())
	case span < time.Minute:
		return fmt.Sprintf("%.1f s", span.Seconds())
	}
	return fmt.Sprintf("%d min %d s", int(span.Minutes()), int(span.Seconds())%60)
}
