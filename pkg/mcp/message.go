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

	idAt, paramsAt, resultAt int
}

// Parse checks a message and finds its envelope. Its error is an *Error.
func Parse(raw string) (Message, error) {
	m := Message{Raw: strings.Trim(strings.TrimPrefix(raw, "\ufeff"), " \t\r\n")}
	var version string
	s := scanner{text: m.Raw}
	end := s.value(0, func(key, value string, at int) {
		if key == "jsonrpc" {
			version = unquote(value)
		}
		m.note(key, value, at)
	})
	if s.depth > maxDepth {
		return Message{}, Errorf(CodeParse, "the message nests more than %d levels deep", maxDepth)
	}
	if end != len(m.Raw) {
		return Message{}, Errorf(CodeParse, "the message is not valid JSON")
	}
	if line := oneLine(m.Raw); len(line) != len(m.Raw) {
		m = Trusted(line)
	}
	failed := m.Method == "" && m.failed()
	validID := m.ID == "" || strings.ContainsAny(m.ID[:1], `"-0123456789`) || m.ID == "null" && failed
	switch {
	case version != "2.0":
		return Message{}, Errorf(CodeInvalidRequest, `a message is a JSON object with "jsonrpc": "2.0"`)
	case len(m.ID) > maxID || !validID:
		return Message{}, Errorf(CodeInvalidRequest, "an id is a string or a number of at most %d bytes", maxID)
	case m.Method == "" && !failed && (m.ID == "" || m.Result == ""):
		return m, Errorf(CodeInvalidRequest, "a message needs a method, a result or an error")
	case m.Params != "" && m.Params != "null" && m.Params[0] != '{':
		return m, Errorf(CodeInvalidRequest, "params must be an object")
	}
	return m, nil
}

// oneLine takes the line breaks from valid JSON, where they can only be spacing.
func oneLine(raw string) string {
	return strings.ReplaceAll(strings.ReplaceAll(raw, "\n", ""), "\r", "")
}

// Trusted finds the envelope of a message that slipway made or has already checked.
func Trusted(raw string) Message {
	m := Message{Raw: raw}
	members(raw, m.note)
	return m
}

func (m *Message) note(key, value string, at int) {
	switch key {
	case "id":
		m.ID, m.idAt = value, at
	case "method":
		m.Method = unquote(value)
	case "params":
		m.Params, m.paramsAt = value, at
	case "result":
		m.Result, m.resultAt = value, at
	case "error":
		m.Error = value
	}
}

// failed allows for the servers that send a null error beside each result.
func (m Message) failed() bool { return m.Error != "" && m.Error != "null" }

// Unambiguous refuses a message that repeats a key which slipway acts on. Servers differ on which
// copy wins and on whether case matters, so one could read another id or tool than was checked.
func (m Message) Unambiguous() error {
	if err := once(m.Raw, "id", "method", "params"); err != nil {
		return err
	}
	if err := once(m.Params, "name", "uri", "_meta", "requestId", "requestState", "progressToken"); err != nil {
		return err
	}
	meta, _ := member(m.Params, "_meta")
	return once(meta, "progressToken")
}

// once refuses an object that has a watched key twice, or in other case.
func once(object string, watched ...string) (err error) {
	seen := 0
	members(object, func(key, _ string, _ int) {
		for bit, name := range watched {
			if err == nil && strings.EqualFold(key, name) {
				if key != name || seen&(1<<bit) != 0 {
					err = Errorf(CodeInvalidRequest, "the key %q must appear once, spelt so", name)
				}
				seen |= 1 << bit
			}
		}
	})
	return err
}

// IsRequest reports whether the message expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// Param returns the parameter at a gjson path that begins with a plain key.
func (m Message) Param(path string) gjson.Result {
	key, rest, nested := strings.Cut(path, ".")
	value, _ := member(m.Params, key)
	if nested && strings.HasPrefix(value, `"`) { // gjson would look for an object inside the string
		return gjson.Result{}
	}
	if nested {
		return gjson.Get(value, rest)
	}
	return gjson.Parse(value)
}

// Text views bytes that will never change again as a string. Messages can be too large to copy.
func Text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // see above

// Bytes views a string as bytes for a writer, which must not change them.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) } //nolint:gosec // see above
