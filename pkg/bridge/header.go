package bridge

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	maxPages = 100
)

func isModern(m mcp.Message) bool {
	version := m.Param(mcp.MetaVersion)
	return version.Exists() && !mcp.IsLegacy(version.Str)
}

// header is what HTTP wants said beside a message: a legacy one's session, or parts of a modern one.
func (b *bridge) header(m mcp.Message, extra http.Header) http.Header {
	header := b.session.header()
	switch {
	case isModern(m):
		header = http.Header{}
		mirror(header, versionHeader, m.Param(mcp.MetaVersion))
		mirror(header, "Mcp-Method", gjson.Result{Type: gjson.String, Str: m.Method})
		switch m.Method {
		case mcp.ReadResource:
			mirror(header, "Mcp-Name", m.Param("uri"))
		case mcp.GetPrompt:
			mirror(header, "Mcp-Name", m.Param("name"))
		case mcp.CallTool:
			mirror(header, "Mcp-Name", m.Param("name"))
			if schema, ok := b.schemas.Load(m.Param("name").Str); ok {
				for _, argument := range mcp.MirroredIn(gjson.Parse(schema.(string))) {
					mirror(header, argument.Header, m.Param(argument.Path))
				}
			}
		}
	case len(header) == 0 && m.Method != "" && m.ID == "": // a modern notification does not state its version
		header.Set(versionHeader, mcp.Modern)
	}
	maps.Copy(header, extra)
	return header
}

// mirror repeats a plain value in a header, encoded if a header would not keep it as it is.
func mirror(header http.Header, name string, value gjson.Result) {
	if value.Type == gjson.Null || value.Type == gjson.JSON {
		return
	}
	text := value.String()
	printable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if !printable || text != strings.TrimSpace(text) || strings.HasPrefix(text, "=?base64?") {
		text = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	header.Set(name, text)
}

// learn looks up the tool of a call whose headers were refused, and reports whether it marks other
// arguments than the schema used. A client on stdio has no reason to say which belong in headers.
func (b *bridge) learn(ctx context.Context, m mcp.Message, used any) bool {
	if m.Method != mcp.CallTool {
		return false
	}
	name, params := m.Param("name").Str, "{}"
	for range maxPages {
		list := mcp.ModernRequest(mcp.Request("0", mcp.ListTools, params), mcp.Client{})
		response, err := b.ask(ctx, mcp.Trusted(list), func(string) {})
		for _, tool := range gjson.Get(response.Result, "tools").Array() {
			if tool.Get("name").Str == name {
				schema := strings.Clone(tool.Get("inputSchema").Raw)
				b.schemas.Store(name, schema)
				return schema != used && (used != nil || strings.Contains(schema, "x-mcp-header"))
			}
		}
		cursor := gjson.Get(response.Result, "nextCursor")
		if err != nil || cursor.Type != gjson.String {
			break
		}
		params = `{"cursor":` + cursor.Raw + `}`
	}
	return false
}
