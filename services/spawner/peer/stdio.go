package peer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	readSize = 64 << 10
	edgeSize = 128 // of a line that is too long, this much of each end is kept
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
		if part != "" && err == nil {
			var n int
			n, err = s.w.Write(mcp.Bytes(part))
			written += n
		}
	}
	return written, err
}

// receive returns the next line. Of one that is over the limit it returns only the two ends, and its size.
func (s *stdio) receive() (line string, oversize int, err error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := s.r.ReadSlice('\n')
		size += len(piece)
		if pieces = append(pieces, bytes.Clone(piece)); size > s.limit+len("\r\n") {
			whole := bytes.Join(pieces, nil)
			edge := min(edgeSize, len(whole)/2)
			pieces, oversize = [][]byte{slices.Concat(whole[:edge], whole[len(whole)-edge:])}, size
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if size == 0 {
			return "", 0, err
		}
		whole := pieces[0]
		if len(pieces) > 1 {
			whole = bytes.Join(pieces, nil)
		}
		return mcp.Text(bytes.TrimSpace(bytes.TrimPrefix(whole, []byte("\ufeff")))), oversize, nil
	}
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
