package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const maxSignInField = 8 << 10

// StartSignIn returns the provider's page to send a browser to.
func (c *Control) StartSignIn(ctx context.Context, _ Caller, start client.SignInStart) (page client.SignInPage, err error) {
	if err = c.checkSignIn(start.Redirect, start.State, start.Challenge); err == nil {
		page.URL, err = c.cfg.SignIn.URL(ctx, start.Redirect, start.State, start.Challenge)
	}
	return page, err
}

// SignIn trades the provider's code for a token of the member that the person is in one of their teams.
func (c *Control) SignIn(ctx context.Context, _ Caller, request client.SignInRequest) (reply client.SignedIn, err error) {
	if err := c.checkSignIn(request.Redirect, request.Code, request.Verifier); err != nil {
		return reply, err
	}
	profile, person, err := c.cfg.SignIn.Finish(ctx, request.Redirect, request.Code, request.Verifier)
	if err != nil {
		return reply, err
	}
	if reply, err = c.letIn(ctx, profile, person, request.Team); err != nil {
		record := profile.TurnedAway(request.Team, err)
		if client.CodeOf(err) == "" {
			record.Outcome = audit.Failed
		}
		c.cfg.Audit.Write(record)
	}
	return reply, err
}

func (c *Control) letIn(ctx context.Context, profile access.Profile, person store.Person, wanted string) (reply client.SignedIn, err error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, names, err := c.teamFor(ctx, profile.Groups, wanted)
	if err != nil {
		// What the provider has just said also holds for the tokens that they have.
		exists := func(known store.Entry[store.Person]) bool { return known.Revision != 0 }
		if err := c.replacePerson(ctx, profile.Person, person, exists); err != nil {
			return reply, err
		}
		return reply, err
	}
	member, err := access.Enrol(ctx, c.store, c.cfg.Audit, team.ID, profile)
	if err == nil {
		err = c.replacePerson(ctx, profile.Person, person, func(store.Entry[store.Person]) bool { return true })
	}
	if err == nil {
		err = c.sync(ctx)
	}
	if err != nil {
		return reply, err
	}
	token := store.Token{Name: "login", Member: member.ID, Team: team.ID, Role: team.RoleOf(profile.Groups), Expires: time.Now().Add(tokenLifetime)}
	reply = client.SignedIn{Teams: names, Renewable: person.Refresh != nil}
	if reply.Token, err = c.mint(ctx, team, member, token); err == nil {
		c.noteSignIn(member, reply.Token)
	}
	return reply, err
}

// checkSignIn allows a redirect only to the user's own machine, or to the platform.
func (c *Control) checkSignIn(redirect string, fields ...string) error {
	switch {
	case c.cfg.SignIn == nil:
		return client.Errorf(client.NotFound, "this platform has no identity provider; get a token from an admin, or have the operator set --oidc-issuer")
	case slices.ContainsFunc(append(fields, redirect), func(field string) bool { return field == "" || len(field) > maxSignInField }):
		return client.Errorf(client.Invalid, "every field of a sign-in needs a value of up to %d KB; use slipway login", maxSignInField>>10)
	case !strings.HasPrefix(redirect, c.cfg.PublicURL+"/") && (!strings.HasPrefix(redirect, "http://") || !access.IsSafeURL(redirect)):
		return client.Errorf(client.Invalid, "%.200q cannot be the redirect; give an http URL on loopback", redirect)
	}
	return nil
}

// teamFor returns the wanted team, or else the first, and the names of all in which groups give a role.
func (c *Control) teamFor(ctx context.Context, groups []string, wanted string) (_ store.Team, names []string, _ error) {
	all, err := c.store.Teams.List(ctx, ">")
	if err != nil {
		return store.Team{}, nil, err
	}
	theirs := map[string]store.Team{}
	for _, e := range all {
		if e.Value.RoleOf(groups) != "" {
			theirs[e.Value.Name] = e.Value
			names = append(names, e.Value.Name)
		}
	}
	if len(names) == 0 {
		return store.Team{}, nil, client.Errorf(client.Forbidden,
			"none of your groups (%.500s in the claim %s) belongs to a team; ask the operator to run slipway team set NAME --group GROUP",
			cmp.Or(strings.Join(groups, ", "), "there are none"), c.cfg.SignIn.GroupsClaim)
	}
	slices.Sort(names)
	team, found := theirs[cmp.Or(wanted, names[0])]
	if !found {
		err = client.Errorf(client.Forbidden, "your groups give you no place in %.70q; give --team one of: %s", wanted, strings.Join(names, ", "))
	}
	return team, names, err
}
