package store

import (
	"slices"
	"time"
)

// DefaultTeam is the team that every platform has.
const DefaultTeam = "default"

// Team owns servers.
type Team struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// GitHub has the owners, in lower case, that the team may read with slipway's credentials.
	GitHub []string `json:"github,omitempty"`
	// Limits has those that differ from the defaults.
	Limits map[Limit]int64 `json:"limits,omitempty"`
	// AuditArguments has the audit keep the arguments of tool calls.
	AuditArguments bool `json:"audit_arguments,omitempty"`
	// Groups and AdminGroups are the identity provider's groups whose people are its members and its admins.
	Groups      []string `json:"groups,omitempty"`
	AdminGroups []string `json:"admin_groups,omitempty"`
}

// Member is the boundary for processes, secrets and data.
type Member struct {
	ID   string `json:"id"`
	Team string `json:"team"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Person, by PersonKey, marks a member made by signing in. Their groups give their role, and Role does not.
	Person string `json:"person,omitempty"`
	// Removed marks a former member. The record stays until spawners have deleted the member's data.
	Removed time.Time `json:"removed,omitzero"`
}

// Role is how far a member is trusted.
type Role string

// The roles. Each may do what the one before it may.
const (
	RoleMember   Role = "member"
	RoleAdmin    Role = "admin"
	RoleOperator Role = "operator"
)

// Below reports whether a role is weaker than another. One that is not known counts as a member's.
func (r Role) Below(other Role) bool {
	raised := []Role{RoleAdmin, RoleOperator}
	return slices.Index(raised, r) < slices.Index(raised, other)
}

// Scope narrows a token to one kind of work. A token with none may do what its member may.
type Scope string

// The scopes.
const (
	ScopeCall   Scope = "call"
	ScopeDeploy Scope = "deploy"
	ScopeAgent  Scope = "agent"
)

// Token is what a credential may do at most. It never changes, and its secret is never stored.
type Token struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Member  string    `json:"member"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"` // zero for never
	// Session marks a browser's short-lived copy of a token. What it makes may last as long as that token, until Behind.
	Session bool      `json:"session,omitempty"`
	Behind  time.Time `json:"behind,omitzero"`
	// Role is that of whoever made the token. Promoting its member takes it no higher.
	Role  Role  `json:"role"`
	Scope Scope `json:"scope,omitempty"`
	// Team and Servers, if set, are the ids of the only ones that it reaches.
	Team    string   `json:"team,omitempty"`
	Servers []string `json:"servers,omitempty"`
	// Makers are the ids of the token that made it, last, and of those that led to that one and still existed.
	Makers []string `json:"makers,omitempty"`
	// Sponsors are the signed-in members who made it, or its maker, for someone else. It works while they are all admins.
	Sponsors []string `json:"sponsors,omitempty"`
}

// Expired reports whether the token's time was up at a moment.
func (t *Token) Expired(at time.Time) bool { return !t.Expires.IsZero() && !at.Before(t.Expires) }
