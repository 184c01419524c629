// Package access decides who may do what: a Guard says who a request is from, and May says what they
// may do. It also seals secrets.
package access

import (
	"slices"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// Action is a kind of operation. Its text completes "this token may not".
type Action string

// The actions.
const (
	Call       Action = "call tools"
	Watch      Action = "see the status of servers"
	View       Action = "see releases, members or links"
	Own        Action = "reach its member's tokens or secrets"
	ReadLogs   Action = "read its member's logs"
	Deploy     Action = "deploy, or read build logs"
	Withdraw   Action = "roll back or remove servers"
	Administer Action = "change the team or its servers, or reach what is another member's"
	Operate    Action = "operate the platform"
)

// Needs returns the least role that may take an action, and the scope, if any, that is enough for it.
func (a Action) Needs() (store.Role, store.Scope) {
	switch a {
	case Call:
		return store.RoleMember, store.ScopeCall
	case Watch:
		return store.RoleMember, store.ScopeDeploy
	case View, Own, ReadLogs:
		return store.RoleMember, ""
	case Deploy: // deployed code inherits every member's secrets and data
		return store.RoleAdmin, store.ScopeDeploy
	case Withdraw, Administer:
		return store.RoleAdmin, ""
	default:
		return store.RoleOperator, ""
	}
}

// Within reports whether a token's scope, which may be none, covers the action.
func (a Action) Within(scope store.Scope) bool {
	if scope == store.ScopeAgent {
		return slices.Contains([]Action{Call, Watch, ReadLogs, Deploy, Withdraw}, a)
	}
	_, enough := a.Needs()
	return scope == "" || scope == enough
}

// May decides whether a token, as an Identity has it, may take an action on a server of a team, or
// with no server, on the team. Both are ids. Operate concerns no one team.
//
// A token for some servers may call, watch and deploy in their team. Whoever is told so must ask
// again for each server that this comes to touch.
func May(token *store.Token, action Action, team, server string) bool {
	role, scope := action.Needs()
	switch {
	case token.Role.Below(role), !action.Within(token.Scope):
		return false
	case action == Operate:
		return token.Team == "" && len(token.Servers) == 0
	case server == "":
		return Sees(token, team, "") && (len(token.Servers) == 0 || scope != "")
	}
	return Sees(token, team, server)
}

// Sees reports whether a token may know that a team exists, or a server of it.
func Sees(token *store.Token, team, server string) bool {
	if token.Team == "" && token.Role != store.RoleOperator || token.Team != "" && token.Team != team {
		return false
	}
	return server == "" || len(token.Servers) == 0 || slices.Contains(token.Servers, server)
}

// Narrow returns a token as its member's record leaves it now: with the lower of their roles, and
// unless that is the operator's, within the member's team. It is false if nothing is left.
func Narrow(token store.Token, member store.Member) (store.Token, bool) {
	if member.Role.Below(token.Role) {
		token.Role = member.Role
	}
	if token.Role != store.RoleOperator {
		if token.Team != "" && token.Team != member.Team {
			return token, false
		}
		token.Team = member.Team
	}
	return token, member.Removed.IsZero()
}
