package bridge

import (
	"bufio"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// maxReply leaves room for what the gateway adds to a server's largest message.
const maxReply = mcp.MaxMessage + 1<<20

var errTooLong = mcp.Errorf(mcp.CodeInvalidRequest, "a message may have %d MiB at most; send less at once", mcp.MaxMessage>>20)

// refuseLong answers a line by the id at its start or, where the TypeScript SDK puts it, at its end.
func (b *bridge) refuseLong(edges string) {
	id := gjson.Get(edges[:min(len(edges), mcp.LineEdge)], "id").Raw
	if at := strings.LastIndex(edges, `"id"`); id == "" && at >= 0 && gjson.Valid("{"+edges[at:]) {
		id = gjson.Get("{"+edges[at:], "id").Raw
	}
	if !gjson.Valid(id) {
		id = ""
	}
	b.write(mcp.Failure(id, errTooLong))
}

// event is one of a stream's, with its data as one line. Of data that is too long it has the two ends.
type event struct {
	name, data string
	tooLong    bool
}

// readEvents passes on each whole event in a stream, until emit has had enough.
func readEvents(stream io.Reader, emit func(event) (more bool)) error {
	var e event
	var data []string
	for in, size := bufio.NewReaderSize(stream, 32<<10), 0; ; {
		line, oversize, err := mcp.ReadLine(in, max(mcp.LineEdge, maxReply-size))
		if err != nil {
			return err
		}
		field, value, _ := strings.Cut(strings.TrimPrefix(line, "\ufeff"), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case field == "event":
			e.name = value
		case field == "data" && value != "" && !e.tooLong:
			data, size = append(data, value), size+len(line)
			e.tooLong = oversize > 0 || size > maxReply
		case line == "":
			if e.data = strings.Join(data, ""); e.data != "" && !emit(e) {
				return nil
			}
			e, data, size = event{}, nil, 0
		}
	}
}

func isStream(reply *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(reply.Header.Get("Content-Type")), "text/event-stream")
}
