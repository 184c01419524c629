package client

import (
	"context"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Egress is where a server may connect and, for an admin, where it has tried to.
type Egress struct {
	// Rules are as egress.Rules.Strings spells them: never empty, and by default just public.
	Rules []string `json:"rules"`
	deployment.Traffic
}

// EgressRequest changes a server's rules, in the order of its fields. A new private rule takes an operator.
type EgressRequest struct {
	Set    []string `json:"set,omitempty"` // replaces them all, unless empty
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

// Egress returns a server's rules and traffic.
func (c *Client) Egress(ctx context.Context, name string) (Egress, error) {
	return fetch[Egress](ctx, c, http.MethodGet, server(name, "egress"), nil)
}

// ChangeEgress changes a server's rules, for its running instances too, and returns the new ones.
func (c *Client) ChangeEgress(ctx context.Context, name string, request EgressRequest) (Egress, error) {
	return post[Egress](ctx, c, server(name, "egress"), request)
}
