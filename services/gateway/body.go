package gateway

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// firstRoom is what a body of unknown length gets at first. Each further room is four times the last.
const firstRoom = 4 << 10

var errTooLarge = refuse(http.StatusRequestEntityTooLarge, mcp.CodeInvalidRequest, "a message may have %d MiB at most", mcp.MaxMessage>>20)

// readBody charges the member for memory before taking it.
func (c *call) readBody() (string, error) {
	_ = c.reply.control.SetReadDeadline(time.Now().Add(c.patience.body)) // not every writer has deadlines
	if c.request.ContentLength > mcp.MaxMessage {
		return "", errTooLarge
	}
	room := int(c.request.ContentLength)
	if room < 0 {
		room = firstRoom
	}
	var body []byte
	for {
		if err := c.ledger.charge(c, room); err != nil {
			return "", err
		}
		body = append(make([]byte, 0, room+1), body...) // the spare byte finds the end, or the excess
		var err error
		body, err = fill(body, c.request.Body)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return "", mcp.Errorf(mcp.CodeParse, "the message did not arrive whole: %v", err)
		case len(body) > mcp.MaxMessage:
			return "", errTooLarge
		case err != nil:
			_ = c.reply.control.SetReadDeadline(time.Time{})
			return mcp.Text(body), nil
		}
		room = min(max(4*room, firstRoom), mcp.MaxMessage)
	}
}

// fill reads into the rest of a buffer's capacity. Unlike io.ReadFull, it tells an input's end from one that was cut short.
func fill(buffer []byte, from io.Reader) ([]byte, error) {
	for len(buffer) < cap(buffer) {
		n, err := from.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		if err != nil {
			return buffer, err
		}
	}
	return buffer, nil
}
