package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
)

// LineEdge is how much is kept of each end of a line that is too long.
const LineEdge = 2048

// ReadLine returns the next line without its ending, and an error only when there is none left. Of a
// line over the limit it returns the two ends, where the id is, and the size.
func ReadLine(in *bufio.Reader, limit int) (line string, oversize int, err error) {
	var earlier [][]byte // of a line that is longer than the reader's buffer
	last, err := in.ReadSlice('\n')
	size := len(last)
	for errors.Is(err, bufio.ErrBufferFull) {
		earlier = append(earlier, bytes.Clone(last))
		if size > limit+len("\r") {
			earlier = [][]byte{edges(bytes.Join(earlier, nil))}
		}
		last, err = in.ReadSlice('\n')
		size += len(last)
	}
	if size == 0 {
		return "", 0, err
	}
	whole := bytes.Join(append(earlier, last), nil)
	text := bytes.TrimSuffix(bytes.TrimSuffix(whole, []byte("\n")), []byte("\r"))
	size -= len(whole) - len(text)
	if size > limit {
		return Text(edges(text)), size, nil
	}
	return Text(text), 0, nil
}

func edges(line []byte) []byte {
	if len(line) <= 2*LineEdge {
		return line
	}
	return slices.Concat(line[:LineEdge], line[len(line)-LineEdge:])
}
