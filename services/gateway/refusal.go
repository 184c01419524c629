package gateway

import (
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// refusal is a JSON-RPC error that has an HTTP status of its own.
type refusal struct {
	status int
	cause  *mcp.Error
}

func (r *refusal) Error() string { return r.cause.Message }
func (r *refusal) Unwrap() error { return r.cause }

func refuse(status, code int, format string, args ...any) error {
	return &refusal{status: status, cause: mcp.Errorf(code, format, args...)}
}

// statusOf is the status for an error that kept a message from being handled.
func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	if _, ok := errors.AsType[*mcp.Error](err); ok {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

// modernStatus is the status that the modern era ties to a response.
func modernStatus(response string) int {
	if len(response) > 64<<10 { // not one of these errors, and too long to search for nothing
		return http.StatusOK
	}
	switch gjson.Get(response, "error.code").Int() {
	case mcp.CodeHeaderMismatch, mcp.CodeMissingCapability, mcp.CodeUnsupportedVersion:
		return http.StatusBadRequest
	case mcp.CodeMethodNotFound:
		return http.StatusNotFound
	}
	return http.StatusOK
}

func noSuchMethod(method string) error {
	return mcp.Errorf(mcp.CodeMethodNotFound, "this endpoint has no method %.100q in this version of the protocol", method)
}
