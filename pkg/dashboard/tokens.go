package dashboard

import (
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// These choices ask for no member and no scope. Neither can be a name.
const (
	myself   = "(myself)"
	unscoped = "all that the member may"
)

func tokensURL(team string) string { return teamURL(team) + "/tokens" }

func (d *Dashboard) tokensRoutes() {
	d.page("/teams/{team}/tokens", tokensPage)
	d.formPage("/teams/{team}/tokens", tokensPage, func(v *visit) (view, error) {
		token, err := v.api.AddToken(v.ctx, client.TokenRequest{
			Name: strings.TrimSpace(v.input("name")), Expires: strings.TrimSpace(v.input("expires")),
			Member: v.choice("member", myself), Scope: store.Scope(v.choice("scope", unscoped)),
			Servers: strings.Fields(strings.ReplaceAll(v.input("servers"), ",", " ")),
		})
		return view{title: "A new token", section: "Tokens", body: madeToken(v, token)}, err
	})
	d.form("/teams/{team}/tokens/{token}/revoke", tokensPage, func(v *visit) (to, flash string, err error) {
		made := client.RevokeMade
		if v.input("keep") != "" {
			made = client.KeepMade
		}
		revoked, err := v.api.RemoveTokenWith(v.ctx, v.path("token"), made)
		flash = "Revoked " + revoked.Name
		if revoked.MadeCount > 0 && !revoked.Kept {
			flash += ", and " + count(revoked.MadeCount, "token") + " that came of it"
		}
		return tokensURL(v.team), flash + ".", err
	})
}

// choice is a posted option, or empty for the one that asks for nothing.
func (v *visit) choice(name, none string) string {
	if v.input(name) == none {
		return ""
	}
	return v.input(name)
}

func tokensPage(v *visit) (view, error) {
	all, err := v.api.Tokens(v.ctx)
	if err != nil {
		return view{}, err
	}
	makers := map[string]bool{}
	for _, token := range all {
		makers[token.MadeBy] = true
	}
	holders := []string{myself}
	if v.isAdmin() {
		var members []client.Member
		members, err = v.api.Members(v.ctx)
		for _, m := range members {
			if v.manages(m) {
				holders = append(holders, m.Name)
			}
		}
	}
	slices.Reverse(all)
	tokens, pages := paginate(v, all)
	return view{title: "Tokens", section: "Tokens", body: tokenList(v, tokens, pages, makers, holders)}, err
}

func (v *visit) scopes() []string {
	scopes := []string{unscoped, string(store.ScopeCall), string(store.ScopeAgent)}
	if v.isAdmin() {
		scopes = append(scopes, string(store.ScopeDeploy))
	}
	return scopes
}
