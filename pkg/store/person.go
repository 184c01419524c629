package store

import (
	"slices"
	"time"
)

// Person is what the identity provider last said of someone who has run slipway login.
type Person struct {
	Issuer string   `json:"issuer"`
	Groups []string `json:"groups,omitempty"`
	// Until is how long that holds, unless the provider says it again.
	Until time.Time `json:"until"`
	// Suspended says that Until was found to have passed, and the audit was told.
	Suspended bool `json:"suspended,omitempty"`
	// Asked is when a replica of control last took it on itself to ask.
	Asked time.Time `json:"asked"`
	// Refresh is the sealed token to ask with.
	Refresh []byte `json:"refresh,omitempty"`
}

// PersonKey is the key in People of a provider's subject.
func PersonKey(issuer, subject string) string { return NameKey(issuer, subject) }

// RoleOf returns the role that a provider's groups give in the team, or "" for none.
func (t Team) RoleOf(groups []string) Role {
	held := func(group string) bool { return slices.Contains(groups, group) }
	switch {
	case slices.ContainsFunc(t.AdminGroups, held):
		return RoleAdmin
	case slices.ContainsFunc(t.Groups, held):
		return RoleMember
	}
	return ""
}
