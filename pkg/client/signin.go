package client

import (
	"context"
)

// SignInStart begins a sign-in at the platform's identity provider, by authorization code with PKCE.
type SignInStart struct {
	Redirect  string `json:"redirect"` // on loopback
	State     string `json:"state"`
	Challenge string `json:"challenge"` // S256
}

// SignInPage is where to send the browser.
type SignInPage struct {
	URL string `json:"url"`
}

// SignInRequest ends a sign-in, with the code that the browser brought back.
type SignInRequest struct {
	Redirect string `json:"redirect"`
	Code     string `json:"code"`
	Verifier string `json:"verifier"`
	Team     string `json:"team,omitempty"` // by default, the first of theirs by name
}

// SignedIn is a new token, and all the teams that its holder could sign in to.
type SignedIn struct {
	Token Token    `json:"token"`
	Teams []string `json:"teams"`
	// Renewable is false if the provider gave no refresh token, so that the sign-in will soon lapse.
	Renewable bool `json:"renewable"`
}

// GroupsRequest replaces those of a team's lists of groups that it has.
type GroupsRequest struct {
	Groups      *[]string `json:"groups,omitempty"`
	AdminGroups *[]string `json:"admin_groups,omitempty"`
}

// StartSignIn needs no token. It gives NotFound if the platform has no identity provider.
func (c *Client) StartSignIn(ctx context.Context, start SignInStart) (SignInPage, error) {
	return post[SignInPage](ctx, c, route{action: "sign-in/start", platform: true}, start)
}

// SignIn needs no token, and makes one.
func (c *Client) SignIn(ctx context.Context, request SignInRequest) (SignedIn, error) {
	return post[SignedIn](ctx, c, route{action: "sign-in", platform: true}, request)
}

// SetGroups says which of the identity provider's groups belong to the team.
func (c *Client) SetGroups(ctx context.Context, request GroupsRequest) (Team, error) {
	return post[Team](ctx, c, route{action: "groups"}, request)
}
