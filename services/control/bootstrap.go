package control

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// firstOperator is the member of the default team who can be neither demoted nor removed. A count of
// operators would not do: two could demote each other at once.
const firstOperator = "admin"

// Bootstrap makes the default team and the first operator if they are missing, and returns a master
// token: the known one if it still is one, or else the replicas' shared one, or a new one. It may be called before Run.
func (c *Control) Bootstrap(ctx context.Context, knownSecret string) (operatorSecret string, err error) {
	team, err := c.createTeam(ctx, store.DefaultTeam)
	if ignore(err, store.ErrConflict) != nil {
		return "", err
	}
	member, err := c.createMember(ctx, team, client.Member{Name: firstOperator, Role: store.RoleOperator})
	if ignore(err, store.ErrConflict) != nil {
		return "", err
	}
	known, _, err := c.store.Tokens.Get(ctx, access.Key(knownSecret))
	switch {
	case ignore(err, store.ErrNotFound) != nil:
		return "", err
	case known.Member == member && isMaster(known):
		return knownSecret, nil
	}
	return c.mintMaster(ctx, team, member)
}

func (c *Control) mintMaster(ctx context.Context, team, member string) (secret string, err error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	token := &store.Token{Name: "client.json", Member: member, Role: store.RoleOperator}
	made := true
	if c.cfg.KeyFile == "" {
		secret, err = access.Mint(ctx, c.store, token)
	} else {
		secret, made, err = access.MintShared(ctx, c.store, c.cfg.KeyFile, token)
	}
	if err != nil {
		return "", err
	}
	if made {
		c.cfg.Audit.Add(audit.Record{Kind: audit.Change, Outcome: audit.OK, Action: "operator's token issued", TeamID: team})
	}
	return secret, nil
}

func isFirstOperator(team store.Team, member store.Member) bool {
	return member.Team == team.ID && team.Name == store.DefaultTeam && member.Name == firstOperator
}

// isMaster reports whether a token of an operator's may do everything, for ever.
func isMaster(token store.Token) bool {
	return token.Expires.IsZero() && access.May(&token, access.Operate, "", "")
}
