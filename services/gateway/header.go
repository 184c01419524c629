package gateway

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// checkHeaders holds a modern request's standard headers to its body, since a proxy may have trusted them.
func checkHeaders(header http.Header, m mcp.Message) error {
	if values := header["Mcp-Method"]; len(values) != 1 || values[0] != m.Method {
		return mcp.Errorf(mcp.CodeHeaderMismatch, "send one Mcp-Method header that says %.100q, as the body does", m.Method)
	}
	switch m.Method {
	case mcp.CallTool, mcp.GetPrompt:
		return checkHeader(header, "Mcp-Name", m.Param("name"))
	case mcp.ReadResource:
		return checkHeader(header, "Mcp-Name", m.Param("uri"))
	}
	return nil
}

// checkArguments does the same for the arguments that a tool's schema marks with x-mcp-header.
func (c *call) checkArguments(s *server, m mcp.Message) error {
	index, err := c.index(c.ctx, s)
	if err != nil || len(index.mirrored) == 0 {
		return err
	}
	for _, argument := range index.mirrored[m.Param("name").Str] {
		if err := checkHeader(c.request.Header, argument.Header, m.Param(argument.Path)); err != nil {
			return err
		}
	}
	return nil
}

// checkHeader holds a header, named in canonical form, to the value that it mirrors.
func checkHeader(header http.Header, name string, value gjson.Result) error {
	values := header[name]
	switch {
	case value.Type == gjson.Null || value.Type == gjson.JSON:
		if len(values) > 0 {
			return mcp.Errorf(mcp.CodeHeaderMismatch, "the %s header has no value in the body to match; leave it out", name)
		}
	case len(values) != 1 || !matches(values[0], value):
		return mcp.Errorf(mcp.CodeHeaderMismatch, "send one %s header that says %.100q, as the body does", name, value.String())
	}
	return nil
}

func matches(text string, value gjson.Result) bool {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }) {
		return false
	}
	if rest, ok := strings.CutPrefix(text, "=?base64?"); ok && strings.HasSuffix(rest, "?=") {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(rest, "?="))
		if err != nil {
			return false
		}
		text = string(decoded)
	}
	if value.Type == gjson.Number { // 42 and 42.0 agree
		number, err := strconv.ParseFloat(text, 64)
		return err == nil && number == value.Num && gjson.Valid(text)
	}
	return text == value.String()
}
