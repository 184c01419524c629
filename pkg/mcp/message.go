// Package mcp reads and edits MCP messages as raw JSON, so that what it does not know passes
// unchanged. It knows both eras of the protocol: legacy, with a handshake, and modern, without.
package mcp

import (
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// MaxMessage is the default limit on one message, in bytes.
const MaxMessage = 32 << 20

const (
	maxID    = 1024
	maxDepth = 1000
)

// Message is one JSON-RPC message on one line. All fields but Method are raw JSON, and empty if absent.
type Message struct {
	Raw                       string
	Method                    string
	ID, Params, Result, Error string

	idAt int
}

// Parse checks a message and finds its envelope. Its error is an *Error.
func Parse(raw string) (Message, error) {
	if tooDeep(raw) {
		return Message{}, Errorf(CodeParse, "the message nests more than %d levels deep", maxDepth)
	}
	if !gjson.Valid(raw) {
		return Message{}, Errorf(CodeParse, "the message is not valid JSON")
	}
	raw = strings.TrimSpace(raw)
	if strings.IndexByte(raw, '\n') >= 0 || strings.IndexByte(raw, '\r') >= 0 {
		raw = strings.NewReplacer("\n", "", "\r", "").Replace(raw) // in valid JSON these can only be spacing
	}
	m, version := split(raw)
	switch {
	case raw[0] != '{' || version != "2.0":
		return Message{}, Errorf(CodeInvalidRequest, `a message is a JSON object with "jsonrpc": "2.0"`)
	case len(m.ID) > maxID || m.ID != "" && !strings.ContainsAny(m.ID[:1], `"-0123456789`) && (m.ID != "null" || m.Error == ""):
		return Message{}, Errorf(CodeInvalidRequest, "an id is a string or a number of at most %d bytes", maxID)
	case m.Method == "" && m.Error == "" && (m.ID == "" || m.Result == ""):
		return m, Errorf(CodeInvalidRequest, "a message needs a method, a result or an error")
	case m.Params != "" && m.Params != "null" && m.Params[0] != '{':
		return m, Errorf(CodeInvalidRequest, "params must be an object")
	}
	return m, nil
}

// Trusted finds the envelope of a message that slipway made or has already checked.
func Trusted(raw string) Message {
	m, _ := split(raw)
	return m
}

func split(raw string) (m Message, version string) {
	m.Raw = raw
	gjson.Parse(raw).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "jsonrpc":
			version = value.Str
		case "id":
			m.ID, m.idAt = value.Raw, value.Index
		case "method":
			m.Method = value.Str
		case "params":
			m.Params = value.Raw
		case "result":
			m.Result = value.Raw
		case "error":
			m.Error = value.Raw
		}
		return true
	})
	return m, version
}

// tooDeep protects the stack, since the validator recurses.
func tooDeep(raw string) bool {
	if strings.Count(raw, "[")+strings.Count(raw, "{") <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(raw) && depth <= maxDepth; i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > maxDepth
}

// Unambiguous refuses a message that repeats a key which slipway acts on. Servers differ on which
// copy wins and on whether case matters, so one could read another id or tool than was checked.
func (m Message) Unambiguous() error {
	for _, object := range []string{m.Raw, m.Params, m.Param("_meta").Raw} {
		var err error
		seen := 0
		gjson.Parse(object).ForEach(func(key, _ gjson.Result) bool {
			for bit, watched := range [...]string{"id", "method", "params", "name", "_meta", "progressToken", "requestState"} {
				if strings.EqualFold(key.Str, watched) {
					if key.Str != watched || seen&(1<<bit) != 0 {
						err = Errorf(CodeInvalidRequest, "the key %q must appear once, spelt so", watched)
					}
					seen |= 1 << bit
				}
			}
			return err == nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// IsRequest reports whether the message expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// Param returns the parameter at a gjson path.
func (m Message) Param(path string) gjson.Result { return gjson.Get(m.Params, path) }

// WithID returns the text of a request or response under another id.
func (m Message) WithID(id string) string {
	if m.ID == "" {
		return m.Raw
	}
	return m.Raw[:m.idAt] + id + m.Raw[m.idAt+len(m.ID):]
}

// Text views bytes that will never change again as a string. Messages can be too large to copy.
func Text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // see above

// Bytes views a string as bytes for a writer, which must not change them.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) } //nolint:gosec // see above
