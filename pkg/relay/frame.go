package relay

import (
	"encoding/binary"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	chunkSize = 256 << 10
	// maxMessage guards against a broken peer; the limit that users meet is lower.
	maxMessage = 1 << 30
	headerSize = 1 + 4 + 4 + 4
)

type kind byte

const (
	kindChunk  kind = iota // part of a message
	kindFinal              // part of the last reply
	kindBeat               // a sign of life, and credit for more chunks
	kindClose              // the sender has left the call
	kindRefuse             // the call was not accepted
)

// frame is one NATS message.
type frame struct {
	kind     kind
	sent     uint32 // chunks that the sender sent before this frame
	consumed uint32 // chunks that the sender has consumed
	size     uint32 // of the whole message that a chunk is part of
	payload  []byte
}

func (f frame) appendTo(b []byte) []byte {
	b = append(b, byte(f.kind))
	for _, n := range [...]uint32{f.sent, f.consumed, f.size} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return append(b, f.payload...)
}

func decode(b []byte) (frame, bool) {
	if len(b) < headerSize {
		return frame{}, false
	}
	f := frame{
		kind:     kind(b[0]),
		sent:     binary.BigEndian.Uint32(b[1:]),
		consumed: binary.BigEndian.Uint32(b[5:]),
		size:     binary.BigEndian.Uint32(b[9:]),
		payload:  b[headerSize:],
	}
	return f, f.kind <= kindRefuse && f.size <= maxMessage && len(f.payload) <= int(f.size)
}

// head is what precedes a call's message: revision, era, and the client's fields, each after its length.
func (c Call) head() []byte {
	client := c.Client
	b := make([]byte, 0, 64+len(client.Connection)+len(client.Capabilities)+len(client.Info))
	b = append(binary.BigEndian.AppendUint64(b, c.Revision), 0)
	if client.Modern {
		b[8] = 1
	}
	for _, field := range [...]string{client.Connection, client.LogLevel, mcp.Text(client.Capabilities), mcp.Text(client.Info)} {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return b
}

func decodeCall(request string) (call Call, ok bool) {
	b := mcp.Bytes(request)
	if len(b) < 9 {
		return Call{}, false
	}
	call.Revision = binary.BigEndian.Uint64(b)
	call.Client.Modern = b[8] == 1
	b = b[9:]
	var fields [4][]byte
	for i := range fields {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return Call{}, false
		}
		// These are copies: a spawner may remember a client, and must not keep its message alive by that.
		fields[i] = append([]byte(nil), b[n:][:size]...)
		b = b[n:][size:]
	}
	call.Client.Connection, call.Client.LogLevel = mcp.Text(fields[0]), mcp.Text(fields[1])
	call.Client.Capabilities, call.Client.Info = fields[2], fields[3]
	call.Message = mcp.Trusted(mcp.Text(b))
	return call, true
}
