package control_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
)

// as returns a client with a token that another has made.
func (h *harness) as(maker *client.Client, request client.TokenRequest) *client.Client {
	request.Name = "token"
	return client.New(h.url, must(maker.AddToken(h.ctx, request)).Secret, "default")
}

// join adds a member, and returns their client and id.
func (h *harness) join(name string, role store.Role) (*client.Client, string) {
	must(h.api.AddMember(h.ctx, client.Member{Name: name, Role: role}))
	return h.as(h.api, client.TokenRequest{Member: name}), get(h, h.Store.Names, store.MemberKey(h.team(), name))
}

func TestNobodyRaisesThemselves(t *testing.T) {
	h := start(t)
	lead, _ := h.join("lead", store.RoleAdmin)
	staff, _ := h.join("staff", store.RoleMember)
	refused(t, failure(lead.SetRole(h.ctx, "lead", store.RoleOperator)), client.Forbidden, "takes an operator")
	refused(t, failure(lead.AddMember(h.ctx, client.Member{Name: "x", Role: store.RoleOperator})), client.Forbidden, "operator")
	refused(t, failure(lead.AddToken(h.ctx, client.TokenRequest{Name: "x", Member: "admin"})), client.Forbidden, "operator")
	refused(t, failure(lead.RemoveMember(h.ctx, "admin")), client.Forbidden, "operator")
	refused(t, failure(lead.RemoveToken(h.ctx, "client.json")), client.NotFound, "no token")
	refused(t, failure(lead.AddToken(h.ctx, client.TokenRequest{Name: "x", Expires: "never"})), client.Invalid, "outlives")
	refused(t, failure(staff.AddToken(h.ctx, client.TokenRequest{Name: "x", Scope: store.ScopeDeploy})), client.Forbidden, "admin")
	equal(t, len(must(staff.Tokens(h.ctx))), 1)
	equal(t, len(must(lead.Tokens(h.ctx))), 2)

	madeByLead := h.as(lead, client.TokenRequest{Member: "staff"})
	must(h.api.SetRole(h.ctx, "staff", store.RoleOperator))
	equal(t, must(madeByLead.Me(h.ctx)).Role, store.RoleAdmin)
	equal(t, must(staff.Me(h.ctx)).Role, store.RoleOperator)
}

func TestTheFirstOperatorCannotBeLockedOut(t *testing.T) {
	h := start(t)
	refused(t, failure(h.api.SetRole(h.ctx, "admin", store.RoleAdmin)), client.Invalid, "stays an operator")
	refused(t, failure(h.api.RemoveMember(h.ctx, "admin")), client.Invalid, "stays an operator")
	refused(t, failure(h.api.RemoveTeam(h.ctx, "default")), client.Invalid, "first operator")
	h.as(h.api, client.TokenRequest{})
	refused(t, failure(h.api.RemoveToken(h.ctx, "client.json")), client.Invalid, "--expires never")
	spare := h.as(h.api, client.TokenRequest{Expires: "never"})
	refused(t, failure(h.api.RemoveToken(h.ctx, "client.json")), client.Invalid, "no lasting token") // the spare would go with it
	refused(t, failure(spare.RemoveToken(h.ctx, "client.json")), client.Invalid, "--made keep")
	equal(t, must(spare.RemoveTokenWith(h.ctx, "client.json", client.RevokeMade)).MadeCount, 1)
	equal(t, count(h, h.Store.Tokens), 1)
	refused(t, failure(h.api.Me(h.ctx)), client.Unauthenticated, "not valid")
	must(spare.AddTeam(h.ctx, "new"))
}

func TestATokenTakesWhatItMadeWithIt(t *testing.T) {
	h := start(t)
	id := func(c *client.Client) string { return must(c.Me(h.ctx)).ID }
	stolen, _ := h.join("lead", store.RoleAdmin)
	bystander := h.as(h.api, client.TokenRequest{Member: "lead"})
	must(stolen.AddMember(h.ctx, client.Member{Name: "planted", Role: store.RoleAdmin}))
	child := h.as(stolen, client.TokenRequest{})
	grandchild := h.as(child, client.TokenRequest{Member: "planted"})
	refused(t, failure(h.api.RemoveTokenWith(h.ctx, id(child), "kept")), client.Invalid, "revoke or keep")
	equal(t, must(stolen.RemoveTokenWith(h.ctx, id(child), client.KeepMade)).Made[0].ID, id(grandchild))
	last := h.as(grandchild, client.TokenRequest{})

	var minting sync.WaitGroup
	for range 4 {
		minting.Go(func() {
			for range 20 {
				_, _ = stolen.AddToken(h.ctx, client.TokenRequest{Name: "more"})
			}
		})
	}
	revoked := must(h.api.RemoveToken(h.ctx, id(stolen)))
	minting.Wait()
	equal(t, revoked.Made[0].Member, "planted")
	refused(t, failure(last.Me(h.ctx)), client.Unauthenticated, "not valid")
	equal(t, must(bystander.Me(h.ctx)).MadeBy, id(h.api))
	equal(t, count(h, h.Store.Tokens), 2)

	for range 19 {
		bystander = h.as(bystander, client.TokenRequest{})
	}
	refused(t, failure(bystander.AddToken(h.ctx, client.TokenRequest{Name: "deep"})), client.Invalid, "chain of 20")
}

func TestARequestThatIsCutShortLeavesNoToken(t *testing.T) {
	h := start(t)
	caller, want := control.Caller{Token: &must(h.Store.Tokens.List(h.ctx, ">"))[0].Value, Team: "default"}, 1
	for wait := 20 * time.Microsecond; want < 10; wait += wait / 30 {
		ctx, cancel := context.WithTimeout(h.ctx, wait)
		if _, err := h.control.AddToken(ctx, caller, client.TokenRequest{Name: "brief"}); err == nil {
			want++
		}
		cancel()
	}
	equal(t, count(h, h.Store.Tokens), want)
}

func TestADashboardSessionEndsWithItsToken(t *testing.T) {
	h := start(t)
	laptop, _ := h.join("staff", store.RoleMember)
	id := must(laptop.Me(h.ctx)).ID
	link := must(h.control.SignInLink(h.ctx, control.Caller{Token: &store.Token{ID: id, Team: h.team()}, Team: "default"}))
	session := client.New(h.url, must(h.control.OpenSession(h.ctx, control.Caller{}, client.SessionRequest{Code: link.Code})).Secret, "default")
	equal(t, must(session.Me(h.ctx)).MadeBy, id)
	must(h.api.RemoveToken(h.ctx, id))
	refused(t, failure(session.Me(h.ctx)), client.Unauthenticated, "not valid")
}

func TestAnExpiredTokenSaysSoUntilItIsSwept(t *testing.T) {
	h := start(t)
	brief := h.as(h.api, client.TokenRequest{Expires: "1ns"})
	h.reconcile(29 * day)
	refused(t, failure(brief.List(h.ctx)), client.Unauthenticated, "expired at")
	h.reconcile(31 * day)
	equal(t, count(h, h.Store.Tokens), 1)
}

func TestAMemberSeesOnlyTheirOwnAndLeavesNothing(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.live(from("acme/weather"))
	staff, id := h.join("staff", store.RoleMember)
	_, other := h.join("other", store.RoleMember)
	for _, member := range []string{id, other, deployment.Everyone} {
		h.print(bus.RunLog(server.ID, member), member)
		instance := deployment.Instance{Server: server.ID, Member: member, Node: "node", Reason: "crash"}
		check(h.Store.Instances.Put(h.ctx, instance.Key(), instance))
		check(h.Store.Sessions.Put(h.ctx, member+".session", store.Session{}))
	}
	var seen string
	check(staff.Logs(h.ctx, "weather", client.LogsRequest{}, func(lines []bus.Line) error { seen += lines[0].Text + " "; return nil }))
	for _, i := range must(staff.Status(h.ctx, "weather")).Instances {
		seen += fmt.Sprintf("%s:%s ", i.Member, i.Reason)
	}
	equal(t, seen, id+" everyone: staff:crash ")

	err := staff.Logs(h.ctx, "weather", client.LogsRequest{Follow: true}, func([]bus.Line) error { return failure(h.api.RemoveMember(h.ctx, "staff")) })
	refused(t, err, client.Unauthenticated, "revoked")
	equal(t, h.logs(client.LogsRequest{}), other+"\neveryone\n")
	equal(t, count(h, h.Store.Sessions), 2)
	equal(t, count(h, h.Store.Tokens), 2)
	h.reconcile(time.Hour)
	equal(t, count(h, h.Store.Members), 3) // until a spawner has deleted the instance
	check(h.Store.Instances.Delete(h.ctx, server.ID+"."+id))
	h.reconcile(time.Hour)
	equal(t, count(h, h.Store.Members), 2)

	shared := from("acme/weather")
	shared.Shared = new(true)
	h.live(shared)
	again, _ := h.join("staff", store.RoleMember)
	refused(t, again.Logs(h.ctx, "weather", client.LogsRequest{}, nil), client.Forbidden, "shared")
}
