package store

import (
	"crypto/sha256"
	"encoding/hex"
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

// NameKey is the key in Names of a name within a scope, such as a server's name within a team's id.
// It is a hash, so a user's text never becomes part of a subject.
func NameKey(scope, name string) string {
	sum := sha256.Sum256([]byte(scope + "\x00" + name))
	return hex.EncodeToString(sum[:16])
}

// TeamKey is the key in Names of a team's name.
func TeamKey(name string) string { return NameKey("", name) }

// ServerKey is the key in Names of a server's name, within a team's id.
func ServerKey(team, name string) string { return NameKey(team, name) }

// MemberKey is the key in Names of a member's name, within a team's id.
func MemberKey(team, name string) string { return NameKey(team+"/members", name) }
