package bridge

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	// maxReply leaves room for what the gateway adds to a server's largest message.
	maxReply = mcp.MaxMessage + 1<<20
	// tailSize is how much is kept of the end of a line that is too long.
	tailSize = 2048
)

var errTooLong = mcp.Errorf(mcp.CodeInvalidRequest, "a message may have %d MiB at most; send less at once", mcp.MaxMessage>>20)

// readLine returns the next line without its ending. Of one over the limit it drops the middle.
func readLine(in *bufio.Reader, limit int) (string, error) {
	var line []byte
	for dropped := false; ; {
		part, err := in.ReadSlice('\n')
		if line = append(line, part...); len(line) > limit+2*tailSize {
			line, dropped = append(line[:limit], line[len(line)-tailSize:]...), true
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")); dropped || len(line) > limit {
			err = errTooLong
		}
		return mcp.Text(line), err
	}
}

// refuseLong answers a line by the id at its start or, where the TypeScript SDK puts it, at its end.
func (b *bridge) refuseLong(line string) {
	id := gjson.Get(line[:tailSize], "id").Raw
	if at := strings.LastIndex(line, `"id"`); id == "" && at > len(line)-tailSize && gjson.Valid("{"+line[at:]) {
		id = gjson.Get("{"+line[at:], "id").Raw
	}
	if !gjson.Valid(id) {
		id = ""
	}
	b.write(mcp.Failure(id, errTooLong))
}

// readEvents passes on the data of each whole event in a stream, as one line, until emit has had enough.
func readEvents(stream io.Reader, emit func(data string) (more bool)) error {
	var data string
	for in := bufio.NewReader(stream); ; {
		line, err := readLine(in, maxReply-len(data))
		if err != nil {
			return err
		}
		if value, ok := strings.CutPrefix(line, "data:"); ok {
			data += strings.TrimPrefix(value, " ")
		} else if line == "" && data != "" {
			if !emit(data) {
				return nil
			}
			data = ""
		}
	}
}
