package client

import (
	"errors"
	"fmt"
	"net/http"
)

// Code says what sort of thing went wrong. Codes are stable; messages are not.
type Code string

// The codes.
const (
	Invalid         Code = "invalid"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	WrongMethod     Code = "wrong_method"
	Exists          Code = "exists"
	SourceDiffers   Code = "source_differs" // the deploy needs Replace
	TooLarge        Code = "too_large"
	Limited         Code = "limited"      // by one of the team's limits, or the pace of sign-ins
	ServerError     Code = "server_error" // the MCP server gave an error, or no answer
	Timeout         Code = "timeout"
	Internal        Code = "internal"
	Unreachable     Code = "unreachable" // given by the client: the API did not answer
)

// Codes lists those that the API gives.
func Codes() []Code {
	return []Code{Invalid, Unauthenticated, Forbidden, NotFound, WrongMethod, Exists, SourceDiffers, TooLarge, Limited, ServerError, Timeout, Internal}
}

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	switch c {
	case Invalid:
		return http.StatusBadRequest
	case Unauthenticated:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case WrongMethod:
		return http.StatusMethodNotAllowed
	case Exists, SourceDiffers:
		return http.StatusConflict
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Limited:
		return http.StatusTooManyRequests
	case ServerError:
		return http.StatusBadGateway
	case Timeout:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

// Error is the API's one error shape. A reply holds it under the key "error".
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the Error in err, or none.
func CodeOf(err error) Code {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return ""
}
