package peer

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	readSize = 64 << 10
	edgeSize = 128 // an id is looked for this near to each end of a line
)

// stdio frames messages as lines.
type stdio struct {
	w       io.Writer
	writing chan struct{} // a lock that a caller can stop waiting for
	r       *bufio.Reader
	limit   int
}

func newStdio(w io.Writer, r io.Reader, limit int) *stdio {
	return &stdio{w: w, writing: make(chan struct{}, 1), r: bufio.NewReaderSize(r, readSize), limit: limit}
}

// send writes a whole line or, if ctx ends first, none of it.
func (s *stdio) send(ctx context.Context, message string) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	split := max(0, len(message)-readSize) // a small message is one write, and a large one is not copied
	n, err := s.write(message[:split], message[split:]+"\n")
	switch {
	case err == nil:
		return nil
	case n == 0:
		return ErrNotSent
	}
	return ErrEnded
}

func (s *stdio) write(parts ...string) (written int, err error) {
	for _, part := range parts {
		if part == "" {
			continue
		}
		n, err := s.w.Write(mcp.Bytes(part))
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// receive returns the next line. Of one that is over the limit it returns only the two ends, and its size.
func (s *stdio) receive() (line string, oversize int, err error) {
	line, oversize, err = mcp.ReadLine(s.r, s.limit)
	return strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), oversize, err
}

// SDKs put a response's id at one end or the other.
var (
	leadingID  = regexp.MustCompile(`^\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"(?:result|error)"`)
	leadingKey = regexp.MustCompile(`^\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"(?:result|error)"`)
	trailingID = regexp.MustCompile(`"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}$`)
)

// intendedID finds the call that a line which cannot be relayed was meant to answer, if any.
func intendedID(line string) string {
	head, tail := line[:min(len(line), edgeSize)], line[max(0, len(line)-edgeSize):]
	match := leadingID.FindStringSubmatch(head)
	if match == nil && leadingKey.MatchString(head) {
		match = trailingID.FindStringSubmatch(tail)
	}
	if match == nil {
		return ""
	}
	return match[1]
}
