package client

import (
	"context"
	"net/http"
	"time"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// Team is a team as users see it.
type Team struct {
	Name   string   `json:"name"`
	GitHub []string `json:"github,omitempty"` // the owners that are linked to it
	// Groups and AdminGroups are the identity provider's.
	Groups      []string `json:"groups,omitempty"`
	AdminGroups []string `json:"admin_groups,omitempty"`
}

// TeamRequest adds a team.
type TeamRequest struct {
	Name string `json:"name"`
}

// Member is someone who gets their own instance of each server.
type Member struct {
	Name string     `json:"name"`
	Role store.Role `json:"role,omitempty"` // by default, member
	// SignsIn marks one whose access comes from the identity provider.
	SignsIn bool `json:"signs_in,omitempty"`
}

// RoleRequest changes a member's role.
type RoleRequest struct {
	Role store.Role `json:"role"`
}

// Token is a token as users see it.
type Token struct {
	ID      string      `json:"id"`
	Name    string      `json:"name"`
	Team    string      `json:"team,omitempty"` // none if it reaches every team
	Member  string      `json:"member"`
	Role    store.Role  `json:"role"`
	Scope   store.Scope `json:"scope,omitempty"`
	Servers []string    `json:"servers,omitempty"`
	Created time.Time   `json:"created"`
	Expires time.Time   `json:"expires,omitzero"`  // none for never
	Secret  string      `json:"token,omitempty"`   // only when it is made
	MadeBy  string      `json:"made_by,omitempty"` // the id of a token
}

// Made says what becomes of the tokens that a revoked one made, and those that they made.
type Made string

// With neither they are revoked, unless the caller's own is among them: then the caller has to choose.
const (
	RevokeMade Made = "revoke"
	KeepMade   Made = "keep"
)

// RevokeRequest goes with the revoking of a token.
type RevokeRequest struct {
	Made Made `query:"made" doc:"What becomes of the tokens that it made: revoke or keep."`
}

// Revoked is a token that was revoked.
type Revoked struct {
	Token
	// MadeCount counts the tokens that came of it, but for the caller's own. Made has those of them that the caller may list.
	MadeCount int     `json:"made_count"`
	Made      []Token `json:"made,omitempty"`
	Kept      bool    `json:"made_kept"`
}

// TokenRequest asks for a token.
type TokenRequest struct {
	Name    string      `json:"name"`
	Member  string      `json:"member,omitempty"`  // by default, the caller
	Scope   store.Scope `json:"scope,omitempty"`   // by default, all that the member may do
	Servers []string    `json:"servers,omitempty"` // by default, all
	Expires string      `json:"expires,omitempty"` // such as 12h, 30d or never
}

// Me returns the client's own token.
func (c *Client) Me(ctx context.Context) (Token, error) {
	return fetch[Token](ctx, c, http.MethodGet, route{action: "me", platform: true}, nil)
}

// Teams returns the teams that the token may see, by name.
func (c *Client) Teams(ctx context.Context) ([]Team, error) {
	return everyPage(ctx, c.teamsPage)
}

// AddTeam adds a team with no members.
func (c *Client) AddTeam(ctx context.Context, name string) (Team, error) {
	return post[Team](ctx, c, route{action: "teams", platform: true}, TeamRequest{Name: name})
}

// RemoveTeam removes a team that has no servers, and its members.
func (c *Client) RemoveTeam(ctx context.Context, name string) (Team, error) {
	return fetch[Team](ctx, c, http.MethodDelete, route{action: "teams", item: &name, platform: true}, nil)
}

// Link lets the team deploy an owner's repositories with slipway's GitHub credentials.
func (c *Client) Link(ctx context.Context, owner string) (Team, error) {
	return fetch[Team](ctx, c, http.MethodPut, route{action: "github", item: &owner}, nil)
}

// Unlink undoes Link.
func (c *Client) Unlink(ctx context.Context, owner string) (Team, error) {
	return fetch[Team](ctx, c, http.MethodDelete, route{action: "github", item: &owner}, nil)
}

// Members returns the team's members by name.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	return everyPage(ctx, c.MembersPage)
}

// AddMember adds a member to the team.
func (c *Client) AddMember(ctx context.Context, member Member) (Member, error) {
	return post[Member](ctx, c, route{action: "members"}, member)
}

// SetRole changes a member's role.
func (c *Client) SetRole(ctx context.Context, name string, role store.Role) (Member, error) {
	return post[Member](ctx, c, route{action: "members", item: &name}, RoleRequest{Role: role})
}

// RemoveMember revokes a member's tokens, stops their instances and deletes what was theirs.
func (c *Client) RemoveMember(ctx context.Context, name string) (Member, error) {
	return fetch[Member](ctx, c, http.MethodDelete, route{action: "members", item: &name}, nil)
}

// Tokens returns the caller's tokens, or for an admin the team's, oldest first.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return everyPage(ctx, c.tokensPage)
}

// AddToken makes a token. Only this reply has its secret.
func (c *Client) AddToken(ctx context.Context, request TokenRequest) (Token, error) {
	return post[Token](ctx, c, route{action: "tokens"}, request)
}

// RemoveToken revokes a token, given its id or its name.
func (c *Client) RemoveToken(ctx context.Context, name string) (Revoked, error) {
	return c.RemoveTokenWith(ctx, name, "")
}

// RemoveTokenWith is RemoveToken with a choice about the tokens that it made.
func (c *Client) RemoveTokenWith(ctx context.Context, name string, made Made) (Revoked, error) {
	return fetch[Revoked](ctx, c, http.MethodDelete, route{action: "tokens", item: &name, query: queryOf(RevokeRequest{made})}, nil)
}
