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
	var pieces [][]byte
	for size := 0; ; {
		piece, err := in.ReadSlice('\n')
		size += len(piece)
		pieces = append(pieces, bytes.Clone(piece))
		if errors.Is(err, bufio.ErrBufferFull) {
			if size > limit+len("\r") {
				pieces = [][]byte{edges(bytes.Join(pieces, nil))}
			}
			continue
		}
		if size == 0 {
			return "", 0, err
		}
		whole := pieces[0]
		if len(pieces) > 1 {
			whole = bytes.Join(pieces, nil)
		}
		text := bytes.TrimSuffix(bytes.TrimSuffix(whole, []byte("\n")), []byte("\r"))
		if size -= len(whole) - len(text); size > limit {
			return Text(edges(text)), size, nil
		}
		return Text(text), 0, nil
	}
}

func edges(line []byte) []byte {
	if len(line) <= 2*LineEdge {
		return line
	}
	return slices.Concat(line[:LineEdge], line[len(line)-LineEdge:])
}
