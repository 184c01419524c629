package store

import (
	"encoding/json"
	"time"
)

// Session is a legacy client's connection. It belongs to no process and to no one gateway.
type Session struct {
	Endpoint      string          `json:"endpoint"` // the id of a server, or of a team
	Member        string          `json:"member"`
	Version       string          `json:"version"`
	Capabilities  json.RawMessage `json:"capabilities,omitempty"`
	ClientInfo    json.RawMessage `json:"client_info,omitempty"`
	LogLevel      string          `json:"log_level,omitempty"`
	Subscriptions []string        `json:"subscriptions,omitempty"`
	Used          time.Time       `json:"used"`
}

// Report is the status that a commit was last given on GitHub, for one server.
type Report struct {
	Deployment  string `json:"deployment"`
	Number      int    `json:"number"`
	State       string `json:"state"`
	Description string `json:"description"`
}

// Registry is where a team's builds get packages.
type Registry struct {
	// Name says which: npm, an @scope, pypi, or pypi:LABEL for a further index.
	Name     string    `json:"name"`
	URL      string    `json:"url"`
	Username string    `json:"username,omitempty"`
	Sealed   []byte    `json:"sealed,omitempty"` // the token or password, which only builders can open
	Added    time.Time `json:"added"`
	// ByOperator lets builds reach it at a private address.
	ByOperator bool `json:"by_operator,omitempty"`
}

// Ticket is a caller's one pending permission to upload. Its secret is never stored.
type Ticket struct {
	Hash    string    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// Bundle is an upload that only the caller whose ticket brought it may deploy.
type Bundle struct {
	Blob    string    `json:"blob"` // its name in Uploads
	Expires time.Time `json:"expires"`
	Taken   bool      `json:"taken,omitempty"`
}
