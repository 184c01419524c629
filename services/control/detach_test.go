package control_test

import (
	"context"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
)

func TestAnOperationOfSeveralWritesGoesOnIfItsCallerLeaves(t *testing.T) {
	h := start(t)
	operator := control.Caller{Token: &store.Token{Role: store.RoleOperator}, Team: store.DefaultTeam}
	link := must(h.api.SignInLink(h.ctx))
	left, leave := context.WithCancel(h.ctx)
	leave()
	for name, err := range map[string]error{
		"add team":     failure(h.control.AddTeam(left, operator, client.TeamRequest{Name: "research"})),
		"add member":   failure(h.control.AddMember(left, operator, client.Member{Name: "support"})),
		"add registry": failure(h.control.AddRegistry(left, operator, client.RegistryRequest{Name: "npm", URL: "https://npm.example.com"})),
		"open session": failure(h.control.OpenSession(left, control.Caller{}, client.SessionRequest{Code: link.Code})),
		"deploy":       failure(h.control.Deploy(left, operator, from("acme/weather"))),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	equal(t, count(h, h.Store.Teams), 2)
	equal(t, count(h, h.Store.Members), 2)
	equal(t, count(h, h.Store.Tokens), 2)
	equal(t, len(must(h.api.Registries(h.ctx))), 1)
	equal(t, len(must(h.api.List(h.ctx))), 1)
}
