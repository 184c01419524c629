package access

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	errLapsed  Refusal = "the identity provider no longer vouches for the token's member; they must run slipway login again"
	errSponsor Refusal = "the admin who made this token is no longer one by the identity provider's word; have them run slipway login again, or get another token"
)

// Profile is who the provider says someone is.
type Profile struct {
	Person string // by store.PersonKey
	Name   string
	Groups []string
}

func (p *Provider) profile(subject string, all claims) Profile {
	return Profile{Person: store.PersonKey(p.Issuer, subject), Name: all.name(), Groups: all.list(p.GroupsClaim)}
}

// TurnedAway is the record of a sign-in that the provider vouched for and slipway did not take. It is the
// platform's, since the person may be a stranger to the team, and only an operator can map their groups.
func (p Profile) TurnedAway(team string, why error) audit.Record {
	return audit.Record{
		Kind: audit.Change, Outcome: audit.Refused, Action: "sign-in", Reason: why.Error(),
		Details: audit.Describe(map[string]any{"name": p.Name, "person": p.Person, "groups": p.Groups, "team": team}),
	}
}

// Enrol returns the member that a person is in a team, making one the first time. A name never leads to a member here.
func Enrol(ctx context.Context, s *store.Store, trail *audit.Recorder, team string, profile Profile) (store.Member, error) {
	ctx = context.WithoutCancel(ctx) // or a member could be stored and never audited; each request to NATS has its own timeout
	seat := store.SeatKey(team, profile.Person)
	for {
		id, err := s.Claim(ctx, seat, deployment.NewID())
		if err != nil {
			return store.Member{}, err
		}
		member, _, err := s.Members.Get(ctx, id)
		switch {
		case errors.Is(err, store.ErrNotFound):
			member = store.Member{ID: id, Team: team, Role: store.RoleMember, Person: profile.Person}
			if member.Name, err = claimName(ctx, s, member, profile.Name); err == nil {
				_, err = s.Members.Swap(ctx, id, member, 0)
			}
			if err == nil { // only one replica's write succeeds
				trail.Write(audit.Record{
					Kind: audit.Change, Outcome: audit.OK, Action: "member enrolled", TeamID: team, MemberID: id,
					Details: map[string]any{"person": profile.Person},
				})
			}
			if !errors.Is(err, store.ErrConflict) {
				return member, err
			}
		case err != nil || member.Removed.IsZero() && member.Person == profile.Person:
			return member, err
		default: // it was removed, or member add took the id along with its name
			if err := s.Release(ctx, seat, id); err != nil {
				return member, err
			}
		}
	}
}

func claimName(ctx context.Context, s *store.Store, member store.Member, wanted string) (string, error) {
	for _, name := range []string{wanted, wanted + "-" + member.Person[:4], wanted + "-" + member.Person[:20]} {
		if name == deployment.Everyone {
			continue
		}
		if holder, err := s.Claim(ctx, store.MemberKey(member.Team, name), member.ID); err != nil || holder == member.ID {
			return name, err
		}
	}
	return "", fmt.Errorf("the name %s and its variants are taken; have an admin remove one", wanted)
}

// Standing returns a member with the role that they have now, or a Refusal if their tokens are not to work.
// For one who signed in, that follows from what the provider last said.
func (g *Guard) Standing(member store.Member, now time.Time) (store.Member, error) {
	if member.Person == "" {
		return member, nil
	}
	person := g.people.Peek(member.Person)
	if person == nil || !now.Before(person.Value.Until) {
		return member, errLapsed
	}
	return g.placed(member, person.Value.Groups)
}

func (g *Guard) placed(member store.Member, groups []string) (store.Member, error) {
	if team := g.teams.Peek(member.Team); team != nil {
		if role := team.Value.RoleOf(groups); role != "" {
			member.Role = role
			return member, nil
		}
	}
	return member, ErrNoGroup
}

// vouched is Standing for an identity's member. An access token brings its own groups.
func (g *Guard) vouched(who *Identity, member store.Member, now time.Time) (store.Member, error) {
	if who.key == "" {
		return g.placed(member, who.groups)
	}
	for _, id := range who.Sponsors {
		entry := g.members.Peek(id)
		if entry == nil || !entry.Value.Removed.IsZero() {
			return member, errRevoked
		}
		if sponsor, err := g.Standing(entry.Value, now); err != nil || sponsor.Role.Below(store.RoleAdmin) {
			return member, errSponsor
		}
	}
	return g.Standing(member, now)
}

// People returns the record of everyone who has signed in to slipway itself.
func (g *Guard) People() []*store.Entry[store.Person] { return g.people.All() }
