package control

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	maxTokens = 1000 // of one member
	maxMakers = 20
)

// mintBy notes where a token came from, so that it can be revoked with any of its makers.
func (c *Control) mintBy(ctx context.Context, maker *store.Token, team store.Team, member store.Member, token store.Token) (client.Token, error) {
	earlier := slices.DeleteFunc(slices.Clone(maker.Makers), func(id string) bool { return c.tokenByID(id) == nil })
	token.Makers = append(earlier, maker.ID)
	if len(token.Makers) > maxMakers {
		return client.Token{}, client.Errorf(client.Invalid,
			"your token ends a chain of %d that made one another, which is the limit; use an earlier one", maxMakers)
	}
	ctx, cancel := detach(ctx) // revoking the maker ends its requests
	defer cancel()
	shown, err := c.mint(ctx, team, member, token)
	if err != nil {
		return client.Token{}, err
	}
	// A revocation of the maker that this does not see will see the new token.
	err = c.guard.Sync(ctx)
	if err == nil && c.tokenByID(maker.ID) == nil {
		err = access.Refusal("your token was revoked just now; get another from an admin of your team")
	}
	if err != nil {
		return client.Token{}, errors.Join(err, c.store.Tokens.Delete(ctx, access.Key(shown.Secret)))
	}
	return shown, nil
}

// mint stores a token under a new id, and shows it with its secret.
func (c *Control) mint(ctx context.Context, team store.Team, member store.Member, token store.Token) (client.Token, error) {
	held := slices.DeleteFunc(c.guard.Tokens(), func(e tokenEntry) bool { return e.Value.Member != member.ID })
	if len(held) >= maxTokens {
		return client.Token{}, client.Errorf(client.Invalid, "%s has %d tokens, which is the limit; see slipway token ls, and remove some", member.Name, maxTokens)
	}
	secret, err := access.Mint(ctx, c.store, &token)
	shown := c.showToken(team, token)
	shown.Secret = secret
	return shown, err
}
