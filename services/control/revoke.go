package control

import (
	"context"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// RemoveToken revokes a token, given its id or a name that only it has, and unless the caller keeps them,
// the tokens that came of it. The caller's own goes only if it is the one named.
func (c *Control) RemoveToken(ctx context.Context, caller Caller, name string, request client.RevokeRequest) (none client.Revoked, err error) {
	ctx, cancel := detach(ctx) // the caller may be revoking their own
	defer cancel()
	team, all, err := c.ownTokens(ctx, caller)
	named := slices.DeleteFunc(slices.Clone(all), func(e tokenEntry) bool { return e.Value.ID != name && e.Value.Name != name })
	switch {
	case err != nil:
		return none, err
	case len(named) == 0:
		return none, client.Errorf(client.NotFound, "there is no token of that name or id; see slipway token ls")
	case len(named) > 1:
		return none, client.Errorf(client.Invalid, "%d tokens are named %s; give an id from slipway token ls", len(named), name)
	}
	token := named[0].Value
	made := c.madeBy(caller, map[string]bool{token.ID: true})
	if err := c.checkRevoke(caller, request, team, token, all, len(made)); err != nil {
		return none, err
	}
	revoked := client.Revoked{Token: c.showToken(team, token), Kept: request.Made == client.KeepMade}
	if revoked.Kept {
		err = c.deleteTokens(ctx, named)
	} else {
		made, err = c.revokeWithMade(ctx, caller, named[0], made)
	}
	revoked.MadeCount = len(made)
	for _, e := range all {
		if slices.ContainsFunc(made, func(m tokenEntry) bool { return m.Key == e.Key }) {
			revoked.Made = append(revoked.Made, c.showToken(team, e.Value))
		}
	}
	return revoked, err
}

func (c *Control) checkRevoke(caller Caller, request client.RevokeRequest, team store.Team, token store.Token, all []tokenEntry, made int) error {
	spare := func(e tokenEntry) bool {
		stays := request.Made == client.KeepMade || e.Value.ID == caller.Token.ID || !slices.Contains(e.Value.Makers, token.ID)
		return stays && e.Value.ID != token.ID && e.Value.Member == token.Member && isMaster(e.Value)
	}
	switch {
	case !slices.Contains([]client.Made{"", client.RevokeMade, client.KeepMade}, request.Made):
		return client.Errorf(client.Invalid, "made is %.70q; give revoke or keep", request.Made)
	case isFirstOperator(team, c.member(token.Member)) && isMaster(token) && !slices.ContainsFunc(all, spare):
		return client.Errorf(client.Invalid,
			"this would leave the first operator no lasting token; make another with slipway token add NAME --expires never, and revoke this one with it")
	case request.Made == "" && made > 0 && slices.Contains(caller.Token.Makers, token.ID):
		return client.Errorf(client.Invalid,
			"your token came of %s, and so did others (%d); nothing was revoked: add --made keep if you are only replacing it, or --made revoke if it leaked", token.Name, made)
	}
	return nil
}

// madeBy returns the tokens that came of any of these, but for the caller's own.
func (c *Control) madeBy(caller Caller, ids map[string]bool) []tokenEntry {
	return slices.DeleteFunc(c.guard.Tokens(), func(e tokenEntry) bool {
		return e.Value.ID == caller.Token.ID || !slices.ContainsFunc(e.Value.Makers, func(id string) bool { return ids[id] })
	})
}

// revokeWithMade deletes the maker after the others, so that a removal that was cut short can be asked for
// again. It then looks for what was made meanwhile, and returns all that went with the maker.
func (c *Control) revokeWithMade(ctx context.Context, caller Caller, maker tokenEntry, made []tokenEntry) ([]tokenEntry, error) {
	gone := map[string]bool{}
	next := append(slices.Clone(made), maker)
	for len(next) > 0 {
		if err := c.deleteTokens(ctx, next); err != nil {
			return nil, err
		}
		for _, e := range next {
			gone[e.Value.ID] = true
		}
		next = c.madeBy(caller, gone)
		made = append(made, next...)
	}
	return made, nil
}

func (c *Control) deleteTokens(ctx context.Context, tokens []tokenEntry) error {
	for _, e := range tokens {
		if err := c.store.Tokens.Delete(ctx, e.Key); err != nil {
			return err
		}
	}
	return c.guard.Sync(ctx)
}
