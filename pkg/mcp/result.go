package mcp

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// ResultText gives the text of a tool's result. Content that has none is named, with a hint of where to see it.
func ResultText(raw json.RawMessage, hint string) (text string, failed bool) {
	var result struct {
		Content           []struct{ Type, Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
	if json.Unmarshal(raw, &result) != nil {
		return string(raw) + "\n", result.IsError
	}
	if len(result.Content) == 0 && result.StructuredContent != nil {
		return string(result.StructuredContent) + "\n", result.IsError
	}
	var b strings.Builder
	for _, content := range result.Content {
		if content.Type != "text" {
			content.Text = "[" + content.Type + "; " + hint + "]"
		}
		b.WriteString(strings.TrimSuffix(content.Text, "\n") + "\n")
	}
	return b.String(), result.IsError
}

// IsToolError reports whether a response's result says that its tool failed.
func (m Message) IsToolError() bool {
	flag, _ := member(m.Result, "isError")
	return gjson.Parse(flag).Bool()
}
