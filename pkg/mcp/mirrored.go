package mcp

import (
	"net/textproto"

	"github.com/tidwall/gjson"
)

// maxSchemaDepth bounds the work that an untrusted schema can cause.
const maxSchemaDepth = 16

// Mirrored is an argument that modern clients repeat in a header. Its path is below params.
type Mirrored struct{ Header, Path string }

// MirroredIn finds the properties that a tool's input schema marks with x-mcp-header.
func MirroredIn(schema gjson.Result) []Mirrored {
	return mirroredAt(schema, "arguments", maxSchemaDepth)
}

func mirroredAt(schema gjson.Result, path string, depth int) (found []Mirrored) {
	if depth == 0 {
		return nil
	}
	for key, property := range schema.Get("properties").ForEach {
		path := path + "." + gjson.Escape(key.Str)
		if name := property.Get("x-mcp-header").Str; name != "" {
			found = append(found, Mirrored{textproto.CanonicalMIMEHeaderKey("Mcp-Param-" + name), path})
		}
		found = append(found, mirroredAt(property, path, depth-1)...)
	}
	return found
}
