package control

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Egress returns a server's rules. Its traffic is that of every member, so only an admin gets it.
func (c *Control) Egress(ctx context.Context, caller Caller, name string) (shown client.Egress, err error) {
	team, server, err := c.server(ctx, caller, access.View, name)
	if err != nil {
		return shown, err
	}
	shown.Rules = egressOf(server)
	if access.May(caller.Token, access.Administer, team.ID, server.ID) {
		shown.Traffic, _, err = c.store.Traffic.Get(ctx, server.ID)
	}
	return shown, ignore(err, store.ErrNotFound)
}

// ChangeEgress changes a server's rules. Spawners follow the record, so no deployment is opened.
func (c *Control) ChangeEgress(ctx context.Context, caller Caller, name string, request client.EgressRequest) (client.Egress, error) {
	server, err := c.editServer(ctx, caller, name, func(server *deployment.Server) error {
		rules, err := editEgress(*server, request)
		if err != nil {
			return err
		}
		return putEgress(caller, server, rules, egressOf(*server))
	})
	return client.Egress{Rules: egressOf(server)}, err
}

func egressOf(server deployment.Server) []string {
	if len(server.Egress) == 0 {
		return []string{egress.Public}
	}
	return server.Egress
}

func editEgress(server deployment.Server, request client.EgressRequest) (egress.Rules, error) {
	if len(request.Set) == 0 {
		request.Set = server.Egress
	}
	if max(len(request.Add), len(request.Remove)) > egress.MaxRules {
		return nil, client.Errorf(client.Invalid, "a server may have %d egress rules; give fewer", egress.MaxRules)
	}
	rules, err := egress.ParseRules(request.Set)
	if err != nil {
		return nil, invalid(err)
	}
	for i, text := range slices.Concat(request.Add, request.Remove) {
		rule, err := egress.ParseRule(text)
		switch {
		case strings.EqualFold(text, egress.None):
			return nil, client.Errorf(client.Invalid, "none is no rule to add or remove; use slipway egress set %s none, or add what it may reach", server.Name)
		case err != nil:
			return nil, invalid(err)
		case i < len(request.Add):
			rules = append(rules, rule)
		case !slices.Contains(rules, rule):
			return nil, client.Errorf(client.NotFound, "%s has no egress rule %s; see slipway egress ls %[1]s", server.Name, rule)
		default:
			rules = slices.DeleteFunc(rules, func(r egress.Rule) bool { return r == rule })
		}
	}
	rules, err = egress.ParseRules(rules.Strings())
	return rules, invalid(err)
}

// putEgress gives a server rules. A private one takes an operator, unless it is among those granted already.
func putEgress(caller Caller, server *deployment.Server, rules egress.Rules, granted []string) error {
	for _, rule := range rules {
		if rule.Private && !slices.Contains(granted, rule.String()) && !access.May(caller.Token, access.Operate, "", "") {
			return client.Errorf(client.Forbidden,
				"%s is private, and only an operator can open it; leave it out, and ask one to run slipway egress add %s %[1]s", rule, server.Name)
		}
	}
	server.Egress = rules.Strings()
	return nil
}

// applyEgress lays a deploy's rules over a server's. What an operator opened was for the code that it
// had, so a replacement needs an operator to name it again.
func applyEgress(caller Caller, server *deployment.Server, request client.DeployRequest) error {
	had := egressOf(*server)
	if len(request.Egress) == 0 {
		rules, err := egress.ParseRules(had)
		if i := slices.IndexFunc(rules, func(r egress.Rule) bool { return r.Private }); i >= 0 && request.Replace {
			return client.Errorf(client.Invalid, "an operator opened %s to %s, and the replacement would inherit that; "+
				"give its rules anew with --egress (they are %s), where a private one takes an operator", rules[i], server.Name, strings.Join(had, ","))
		}
		return err
	}
	rules, err := egress.ParseRules(request.Egress)
	if err != nil {
		return invalid(err)
	}
	if server.Count > 0 && !slices.Equal(rules.Strings(), had) {
		if err := caller.may(access.Administer, server.Team, server.ID); err != nil {
			return err
		}
	}
	if request.Replace {
		had = nil
	}
	return putEgress(caller, server, rules, had)
}
