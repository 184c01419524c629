package spawner

import (
	"regexp"
	"sync"
)

const maxTranscript = 64 << 10

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// transcript is the end of what a process has printed, from which the gate learns how to start it.
type transcript struct {
	mu   sync.Mutex
	text []byte
}

func (t *transcript) add(b []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-maxTranscript):]
}

// said is the process's transcript, if it has one, with no secrets and no colours.
func (p *process) said() string {
	if p.transcript == nil {
		return ""
	}
	p.transcript.mu.Lock()
	defer p.transcript.mu.Unlock()
	return colour.ReplaceAllString(p.output.Mask(string(p.transcript.text)), "")
}
