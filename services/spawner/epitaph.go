package spawner

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// describeExit is the epitaph of a process that has ended.
func (p *process) describeExit() string {
	exit, tail := p.Exit(), p.output.Tail()
	how := fmt.Sprintf("it exited with code %d", exit.Code)
	select {
	case <-p.stopping:
		if p.cause.Load() == nil {
			return "it was stopped or replaced, and its time to finish calls ran out"
		}
	default:
	}
	if cause := p.cause.Load(); cause != nil {
		how = *cause
	} else if exit.OutOfMemory {
		how = "it ran out of memory; the limit is " + humanize.IBytes(uint64(p.limits.Process.Memory))
	}
	how += p.describeDenials()
	if !p.muted.Load() {
		p.output.Printf("slipway: %s", how)
	}
	if tail != "" {
		how += ". Its last output:\n" + tail
	}
	return how
}

// describeDenials continues the account of how a process ended.
func (p *process) describeDenials() string {
	denied := p.Denied()
	if len(denied) == 0 {
		return ""
	}
	return "; it was denied a connection to " + strings.Join(denied, ", ") + " (" + egress.Advice(p.server, denied...) + ")"
}

// describeSilence explains a handshake that ran out of time.
func (p *process) describeSilence(s *search) string {
	silence := fmt.Sprintf("it did not finish the MCP handshake within %v", s.limit.Round(time.Millisecond))
	switch refusal := s.refusal.Load(); {
	case p.remote != nil || p.link.Load() != nil:
		return silence
	case refusal != nil:
		return silence + "; " + p.output.Mask(*refusal)
	case !overHTTP(s.transport):
		return silence + " on stdin and stdout"
	case p.port != 0:
		return silence + ": it did not listen on the port in PORT, and with --no-sandbox no other can be seen"
	}
	return silence + ": it opened no port"
}

// advise points to the setting for a read-only error in what the process said, once.
func (p *process) advise(said string) {
	if isReadOnlyError(said) && !p.advised.Swap(true) {
		p.output.Printf("slipway: %s", readOnlyAdvice)
	}
}

const readOnlyAdvice = "/app is read-only: write to /data, or list the path under writable in slipway.toml"

func isReadOnlyError(output string) bool {
	return strings.Contains(output, "EROFS") || strings.Contains(output, "ead-only file system") || strings.Contains(output, "readonly database")
}
