package bus

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	maxLine    = 16 << 10 // the rest of a longer line is cut
	maxSecret  = 32 << 10
	maxKept    = 4 * maxLine // more than is shown, so that Mask sees a secret that straddles the cut
	batchBytes = 16 << 10    // text in one message
	maxPending = 512 << 10   // text between two flushes; past it the oldest lines are dropped
	lineCost   = 48          // what a line weighs besides its text
	tailWidth  = 400
	tailLines  = 20
	flushEvery = 100 * time.Millisecond
)

// LogWriter cuts output into lines and publishes them in batches. Writing never waits for NATS.
type LogWriter struct {
	bus *Bus
	log Log
	// Mask, if set before the first write, rewrites each line.
	Mask func(string) string

	flushing sync.Mutex // keeps batches in order
	mu       sync.Mutex
	partial  []byte
	pending  []Line
	weight   int
	dropped  int
	tail     []string
}

// WriteLog returns a writer that appends to a log.
func (b *Bus) WriteLog(log Log) *LogWriter { return &LogWriter{bus: b, log: log} }

func (w *LogWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece[:min(len(piece), maxKept-len(w.partial))]...)
		if piece[len(piece)-1] == '\n' {
			w.endPartial()
		}
	}
	return len(p), nil
}

// Printf adds lines of slipway's own.
func (w *LogWriter) Printf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		w.add(line)
	}
}

// Tail returns the last lines written, for an error message.
func (w *LogWriter) Tail() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	// An unfinished line stays so: ending it here could split a secret where Mask would miss it.
	return strings.TrimSpace(strings.Join(w.tail, "\n") + "\n" + cut(w.shown(string(w.partial)), tailWidth))
}

// Close publishes what is left and waits until it is stored.
func (w *LogWriter) Close() error {
	w.mu.Lock()
	w.endPartial()
	w.mu.Unlock()
	return w.flush()
}

func (w *LogWriter) endPartial() {
	if len(w.partial) > 0 {
		w.add(string(w.partial))
		w.partial = w.partial[:0]
	}
}

// shown is a line as readers may see it.
func (w *LogWriter) shown(line string) string {
	text := strings.TrimRight(line, "\r\n")
	if w.Mask != nil {
		text = w.Mask(text)
		if len(line) == maxKept { // it may end in part of a secret
			text = text[:max(0, len(text)-maxSecret)] + "…"
		}
	}
	return cut(text, maxLine)
}

func cut(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func (w *LogWriter) add(line string) {
	text := w.shown(line)
	if len(w.pending) == 0 {
		// A log is best effort: lines that NATS does not take are lost rather than piled up.
		time.AfterFunc(flushEvery, func() { _ = w.flush() })
	}
	w.pending = append(w.pending, Line{Time: time.Now(), Text: text})
	w.weight += len(text) + lineCost
	for w.weight > maxPending {
		w.dropped++
		w.weight -= len(w.pending[0].Text) + lineCost
		w.pending = w.pending[1:]
	}
	w.tail = append(w.tail[max(0, len(w.tail)-tailLines+1):], cut(text, tailWidth))
}

func (w *LogWriter) flush() error {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	w.mu.Lock()
	lines := w.pending
	if w.dropped > 0 {
		notice := Line{Time: lines[0].Time, Text: fmt.Sprintf("slipway: dropped %d lines that came too fast", w.dropped)}
		lines = append([]Line{notice}, lines...)
	}
	w.pending, w.weight, w.dropped = nil, 0, 0
	w.mu.Unlock()

	for len(lines) > 0 {
		n := 0
		for size := 0; n < len(lines) && size < batchBytes; n++ {
			size += len(lines[n].Text) + lineCost
		}
		batch, err := json.Marshal(lines[:n])
		if err != nil {
			return err
		}
		if err := w.bus.publish(context.Background(), string(w.log), rand.Text(), batch); err != nil {
			return err
		}
		lines = lines[n:]
	}
	return nil
}
