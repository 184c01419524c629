package bridge

import (
	"bufio"
	"io"
	"net/http"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// maxReply leaves room for what the gateway adds to a server's largest message.
const maxReply = mcp.MaxMessage + 1<<20

// event is one of a stream's, with its data as one line. Of data that is too long it has the two ends.
type event struct {
	name, data string
	tooLong    bool
}

// readEvents passes on each whole event in a stream, until emit has had enough.
func readEvents(stream io.Reader, emit func(event) (more bool)) error {
	var e event
	var data []string
	var size int
	in := bufio.NewReaderSize(stream, 32<<10)
	for {
		line, oversize, err := mcp.ReadLine(in, max(mcp.LineEdge, maxReply-size))
		if err != nil {
			return err
		}
		field, value, _ := strings.Cut(strings.TrimPrefix(line, "\ufeff"), ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case field == "event":
			e.name = value
		case field == "data" && value != "" && !e.tooLong:
			data = append(data, value)
			size += len(line)
			e.tooLong = oversize > 0 || size > maxReply
		case line == "":
			e.data = strings.Join(data, "")
			if e.data != "" && !emit(e) {
				return nil
			}
			e, data, size = event{}, nil, 0
		}
	}
}

func isStream(reply *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(reply.Header.Get("Content-Type")), "text/event-stream")
}
