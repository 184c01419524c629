package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on a team's registries.
const (
	MaxRegistries = 32
	maxCredential = 8 << 10
)

// Registry is where a team's builds get packages. Its credential cannot be read back.
type Registry struct {
	Name          string    `json:"name"`
	URL           string    `json:"url"`
	Username      string    `json:"username,omitempty"`
	Authenticated bool      `json:"authenticated"`
	Added         time.Time `json:"added"`
}

// RegistryRequest adds a registry, or replaces the one of that name.
type RegistryRequest struct {
	Name     string `json:"name"` // npm, @SCOPE, pypi or pypi:LABEL
	URL      string `json:"url"`
	Username string `json:"username,omitempty"`
	Secret   string `json:"secret,omitempty"` // a token, or the user's password
}

var (
	registryName = regexp.MustCompile(`^(npm|pypi|(@|pypi:)[a-z0-9][a-z0-9._-]{0,99})$`)
	// It is written into settings files and variables, where other characters have meanings.
	registryURL = regexp.MustCompile(`^https?://[A-Za-z0-9.:_\[\]-]+(/[\w.~@%+:/-]*)?$`)
)

// Validate quotes nothing, since a credential may have been put in the wrong place.
func (r RegistryRequest) Validate() error {
	u, err := url.Parse(r.URL)
	switch {
	case !registryName.MatchString(r.Name):
		return errors.New("a registry's name is npm, an npm scope in lower case such as @acme, pypi, or pypi:LABEL for a further Python index")
	case err == nil && u.User != nil:
		return errors.New("the URL holds a credential; leave it out, give the user with --username, and the password when asked or on stdin")
	case err != nil || len(u.Host) > 260 || len(u.EscapedPath()) > 701 || !registryURL.MatchString(r.URL) || u.Hostname() == "" || !isPort(u.Port()):
		return errors.New("a registry's URL must look like https://HOST[:PORT]/PATH, with no query and a path of at most 700 characters")
	case len(r.Username) > 256 || strings.Contains(r.Username, ":") || !isOneLine(r.Username):
		return errors.New("a username is one line of at most 256 bytes, with no colon")
	case len(r.Secret) > maxCredential || !isOneLine(r.Secret):
		return fmt.Errorf("a token or password is one line of UTF-8, of at most %d KB; give only its value", maxCredential>>10)
	}
	return nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && port > 0
}

func isOneLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// AddRegistry gives the team's builds a registry.
func (c *Client) AddRegistry(ctx context.Context, request RegistryRequest) (Registry, error) {
	if err := request.Validate(); err != nil {
		return Registry{}, Errorf(Invalid, "%v", err)
	}
	return post[Registry](ctx, c, route{action: "registries"}, request)
}

// Registries returns the team's registries by name.
func (c *Client) Registries(ctx context.Context) ([]Registry, error) {
	return fetch[[]Registry](ctx, c, http.MethodGet, route{action: "registries"}, nil)
}

// RemoveRegistryRequest names a registry. A name may not fit in a path.
type RemoveRegistryRequest struct {
	Name string `query:"name"`
}

// RemoveRegistry removes a registry and its credential.
func (c *Client) RemoveRegistry(ctx context.Context, name string) error {
	_, err := fetch[struct{}](ctx, c, http.MethodDelete, route{action: "registries", query: queryOf(RemoveRegistryRequest{name})}, nil)
	return err
}
