package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/sjson"
)

// JSON-RPC error codes. slipway's own lie outside the range that the protocols reserve.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	codeResourceNotFound   = -32002 // legacy only
	codeURLElicitation     = -32042 // legacy only
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022

	CodeUnavailable = -31000 // the call was not run
	CodeInterrupted = -31001 // the call may have run
	CodeTooMany     = -31002
)

// Error is a JSON-RPC error.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// JSON encodes a value that is known to be encodable.
func JSON(value any) string {
	data, _ := json.Marshal(value)
	return Text(data)
}

// Set puts raw JSON at a path in a JSON object.
func Set(object, path, raw string) string {
	edited, err := sjson.SetRaw(object, path, raw)
	if err != nil { // the sender put an array where an object belongs, and the receiver will say so
		return object
	}
	return edited
}

// Delete removes paths from a JSON object.
func Delete(object string, paths ...string) string {
	for _, path := range paths {
		if edited, err := sjson.Delete(object, path); err == nil {
			object = edited
		}
	}
	return object
}

// Request composes a request. The id and params are raw JSON.
func Request(id, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":` + JSON(method) + `,"params":` + cmp.Or(params, "{}") + `}`
}

// Notification composes a notification.
func Notification(method, params string) string {
	return `{"jsonrpc":"2.0","method":` + JSON(method) + `,"params":` + cmp.Or(params, "{}") + `}`
}

// Response composes a successful response.
func Response(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`
}

// Failure composes an error response. Any error but an *Error says that the call was not run.
func Failure(id string, err error) string {
	known, ok := errors.AsType[*Error](err)
	if !ok {
		known = Errorf(CodeUnavailable, "%v", err)
	}
	return `{"jsonrpc":"2.0","id":` + cmp.Or(id, "null") + `,"error":` + JSON(known) + `}`
}

// Err returns a response's error as an *Error, or nil.
func (m Message) Err() error {
	if !m.failed() {
		return nil
	}
	var e Error
	if json.Unmarshal([]byte(m.Error), &e) != nil {
		return Errorf(CodeInternal, "%.200s", m.Error)
	}
	return &e
}
