package mcp

import "encoding/json"

// Catalog is what a release said about itself at the gate. Clients are told it without waking anything.
type Catalog struct {
	// Greeting is the result of initialize, or its equivalent from server/discover.
	Greeting json.RawMessage `json:"greeting"`
	// Lists holds the result of each remembered method, with all its pages joined.
	Lists map[string]json.RawMessage `json:"lists"`
}

// Remembered reports whether the catalog can answer a request. Resources are never remembered,
// since they tend to depend on the instance's data.
func Remembered(m Message) bool {
	return (m.Method == ListTools || m.Method == ListPrompts) && m.Param("cursor").Str == ""
}
