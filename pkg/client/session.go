package client

import (
	"context"
	"net/http"
	"time"
)

// LinkPath is the dashboard's page that a sign-in link opens.
const LinkPath = "/sign-in/link"

// SignInLink signs one browser in to the dashboard.
type SignInLink struct {
	URL     string    `json:"url"`
	Code    string    `json:"code"` // the secret in the URL
	Expires time.Time `json:"expires"`
}

// SessionRequest spends a link.
type SessionRequest struct {
	Code string `json:"code"`
}

// SignInLink returns a link that works once, and opens the team's page.
func (c *Client) SignInLink(ctx context.Context) (SignInLink, error) {
	return fetch[SignInLink](ctx, c, http.MethodPost, route{action: "sign-in-links"}, nil)
}

// OpenSession needs no token. It trades a link's code for one that is no stronger than the link's maker.
func (c *Client) OpenSession(ctx context.Context, code string) (Token, error) {
	return post[Token](ctx, c, route{action: "session", platform: true}, SessionRequest{Code: code})
}

// EndSession revokes the client's own token, which must be a session's.
func (c *Client) EndSession(ctx context.Context) error {
	_, err := fetch[struct{}](ctx, c, http.MethodDelete, route{action: "session", platform: true}, nil)
	return err
}
