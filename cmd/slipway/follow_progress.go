package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	spinner    = "|/-\\"
	frame      = 100 * time.Millisecond
	clearLine  = "\r\x1b[K"
	phaseWidth = 11
)

// progress shows a deployment's phases. If live, the one under way has a line that is redrawn with
// its time and latest output; otherwise each gets a plain line as it begins.
type progress struct {
	console
	live bool

	mu     sync.Mutex
	phases []deployment.Phase
	since  time.Time // when the last phase was heard of, by this machine's clock
	output string
	redraw *time.Timer
}

func newProgress(c console, live bool) *progress { return &progress{console: c, live: live} }

func (p *progress) show(event client.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range event.Lines {
		p.output = line.Text
	}
	if d := event.Deployment; d != nil {
		for _, phase := range d.Phases[min(len(p.phases), len(d.Phases)):] {
			p.enter(phase)
		}
	}
	return nil
}

func (p *progress) enter(phase deployment.Phase) {
	if n := len(p.phases); p.live && n > 0 {
		fmt.Fprint(p.file, clearLine)
		p.printf("  %-*s %s\n", phaseWidth, p.phases[n-1].State, seconds(phase.Start.Sub(p.phases[n-1].Start)))
	}
	p.phases = append(p.phases, phase)
	p.since = time.Now()
	p.output = ""
	switch {
	case phase.State.Final():
		p.printf("  %-*s after %s\n", phaseWidth, phase.State, seconds(phase.Start.Sub(p.phases[0].Start)))
	case !p.live:
		p.printf("  %s\n", phase.State)
	case p.redraw == nil:
		p.redraw = time.AfterFunc(0, p.draw)
	}
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	state, elapsed := p.phases[len(p.phases)-1].State, time.Since(p.since)
	if !p.live || state.Final() {
		return
	}
	line := fmt.Sprintf("%c %-*s %s  %s", spinner[int(elapsed/frame)%len(spinner)], phaseWidth, state, seconds(elapsed), p.output)
	fmt.Fprint(p.file, clearLine+oneLine(line, p.width()-1))
	p.redraw.Reset(frame)
}

func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		fmt.Fprint(p.file, clearLine)
	}
	p.live = false
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1fs", d.Seconds()) }
