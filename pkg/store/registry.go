package store

import "time"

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

// BuildersKey is where Meta holds the builders' public key.
const BuildersKey = "builders"
