package mcp

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Client is who sent a message, whichever era it speaks.
type Client struct {
	// Connection is a legacy client's session, or a modern client's token.
	Connection   string          `json:"connection"`
	Modern       bool            `json:"modern,omitempty"`
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	Info         json.RawMessage `json:"info,omitempty"`
	LogLevel     string          `json:"level,omitempty"`
}

// Can reports whether the client declared the capability that a server's request needs.
func (c Client) Can(method string) bool {
	capability, _, _ := strings.Cut(method, "/")
	if !slices.Contains([]string{"sampling", "elicitation", "roots"}, capability) {
		return !c.Modern // the modern era has no other requests; a legacy client can refuse for itself
	}
	return gjson.GetBytes(c.Capabilities, capability).IsObject()
}

// Wants reports whether the client should get a log message of a level.
func (c Client) Wants(level string) bool {
	if c.LogLevel == "" {
		return !c.Modern
	}
	return Severity(level) >= Severity(c.LogLevel)
}

// Respond composes a response of slipway's own to a request, in the client's era.
func (c Client) Respond(request Message, result string) string {
	response := Response(request.ID, result)
	if c.Modern {
		return ModernResponse(Trusted(response), request.Method).Raw
	}
	return response
}

// Severity orders log levels from 0 for debug. It is -1 for any other word.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}
