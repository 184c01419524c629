package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// The layers of secrets, each over the last.
const (
	TeamLayer   = "team"
	ServerLayer = "server"
	MemberLayer = "member"
)

// SecretsRequest changes one layer of secrets. What it leaves out stays as it was.
type SecretsRequest struct {
	Env   map[string]string `json:"env,omitempty"`
	Files map[string][]byte `json:"files,omitempty"` // each variable holds the path of its file
	Unset []string          `json:"unset,omitempty"`
}

// Validate checks what can be checked without the layer.
func (r SecretsRequest) Validate() error {
	if err := cmp.Or(deployment.ValidateEnv(r.Env), deployment.ValidateFiles(r.Files)); err != nil {
		return err
	}
	for name := range r.Files {
		if _, twice := r.Env[name]; twice {
			return fmt.Errorf("%s is given both as a value and as a file; give one", name)
		}
	}
	return nil
}

// Secret is a variable, without its value.
type Secret struct {
	Name string `json:"name"`
	// Layer is where the caller's value comes from. It is empty for a member key that they have yet to set.
	Layer     string `json:"layer"`
	File      bool   `json:"file,omitempty"`
	MemberKey bool   `json:"member_key,omitempty"`
	// Pending says that the live release does not run with it.
	Pending bool `json:"pending"`
	// Outdated says that the team has a newer value, with which the server did not start.
	Outdated bool `json:"outdated,omitempty"`
	// Unused marks a member's value for what is no longer a member key.
	Unused  bool     `json:"unused,omitempty"`
	Servers []string `json:"servers,omitempty"` // that name a team's secret
}

// Offered has the servers for which a change to the team's secrets opened a deployment.
type Offered struct {
	Servers []Server `json:"servers"`
}

// Rotated says how many values are sealed to a new key.
type Rotated struct {
	Secrets int `json:"secrets"`
}

// Secrets returns a server's variables as the caller's instance has them.
func (c *Client) Secrets(ctx context.Context, name string) ([]Secret, error) {
	return fetch[[]Secret](ctx, c, http.MethodGet, server(name, "secrets"), nil)
}

// SetOwnSecrets changes the caller's secrets for a server, and replaces their process.
func (c *Client) SetOwnSecrets(ctx context.Context, name string, request SecretsRequest) ([]Secret, error) {
	if err := request.Validate(); err != nil {
		return nil, Errorf(Invalid, "%v", err)
	}
	return post[[]Secret](ctx, c, server(name, "secrets/mine"), request)
}

// TeamSecrets returns the team's secrets.
func (c *Client) TeamSecrets(ctx context.Context) ([]Secret, error) {
	return fetch[[]Secret](ctx, c, http.MethodGet, route{action: "secrets"}, nil)
}

// SetTeamSecrets changes the team's secrets, and opens a deployment of each server that would see the change.
func (c *Client) SetTeamSecrets(ctx context.Context, request SecretsRequest) (Offered, error) {
	if err := request.Validate(); err != nil {
		return Offered{}, Errorf(Invalid, "%v", err)
	}
	return post[Offered](ctx, c, route{action: "secrets"}, request)
}

// RotateKey has every team's secrets sealed to a new key.
func (c *Client) RotateKey(ctx context.Context) (Rotated, error) {
	return fetch[Rotated](ctx, c, http.MethodPost, route{action: "secrets/rotate-key"}, nil)
}
