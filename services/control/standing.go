package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// replacePerson stores what the provider has said, if due agrees. Someone with no record is at revision 0.
func (c *Control) replacePerson(ctx context.Context, id string, said store.Person, due func(known store.Entry[store.Person]) bool) (err error) {
	for {
		known := store.Entry[store.Person]{Key: id}
		known.Value, known.Revision, err = c.store.People.Get(ctx, id)
		if ignore(err, store.ErrNotFound) != nil {
			return err
		}
		if !due(known) {
			return nil
		}
		if err = c.keepPerson(ctx, known, said); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// keepPerson writes over a person's record, and audits the difference in each of their teams. The
// compare-and-set has one replica do so.
func (c *Control) keepPerson(ctx context.Context, known store.Entry[store.Person], said store.Person) error {
	if said.Until.IsZero() { // a refusal says nothing of their groups
		said.Groups = known.Value.Groups
	}
	said.Suspended = !time.Now().Before(said.Until)
	// All is read before the write, so that nothing can fail between it and its records.
	records, err := c.personChanges(ctx, known, said)
	if err != nil {
		return err
	}
	if _, err := c.store.People.Swap(ctx, known.Key, said, known.Revision); err != nil {
		return err
	}
	for _, record := range records {
		c.cfg.Audit.Write(record)
	}
	return nil
}

func (c *Control) personChanges(ctx context.Context, known store.Entry[store.Person], said store.Person) (records []audit.Record, _ error) {
	if known.Revision == 0 || known.Value.Suspended == said.Suspended && slices.Equal(known.Value.Groups, said.Groups) {
		return nil, nil
	}
	if err := c.members.Sync(ctx); err != nil {
		return nil, err
	}
	for _, e := range c.members.All() {
		if member := e.Value; member.Person == known.Key && member.Removed.IsZero() {
			team, _, err := c.store.Teams.Get(ctx, member.Team)
			if ignore(err, store.ErrNotFound) != nil {
				return nil, err
			}
			records = append(records, memberChanges(team, member, known.Value, said)...)
		}
	}
	return records, nil
}

// memberChanges tells a team only of the groups that are its own.
func memberChanges(team store.Team, member store.Member, before, after store.Person) (records []audit.Record) {
	add := func(action, reason string, details map[string]any) {
		records = append(records, audit.Record{
			Kind: audit.Change, Outcome: audit.OK, Action: action, Reason: reason, TeamID: member.Team, MemberID: member.ID, Details: details,
		})
	}
	switch {
	case before.Suspended == after.Suspended:
	case before.Suspended:
		add("member reinstated", "", nil)
	case after.Until.IsZero():
		add("member suspended", "the identity provider refused to vouch for them", nil)
	default:
		add("member suspended", "the identity provider's last word on them is too old", nil)
	}
	ours := func(person store.Person) []string {
		groups := distinct(person.Groups)
		return slices.DeleteFunc(groups, func(group string) bool { return team.RoleOf([]string{group}) == "" })
	}
	if was, is := ours(before), ours(after); !slices.Equal(was, is) {
		action := "groups changed"
		from, to := cmp.Or(team.RoleOf(was), "none"), cmp.Or(team.RoleOf(is), "none")
		if from != to {
			action = "role changed"
		}
		add(action, "", map[string]any{"role": to, "groups": is, "former_role": from, "former_groups": was})
	}
	return records
}
