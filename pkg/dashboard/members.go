package dashboard

import (
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func membersURL(team string) string { return teamURL(team) + "/members" }

func (d *Dashboard) membersRoutes() {
	d.page("/teams/{team}/members", membersPage)
	d.form("/teams/{team}/members", membersPage, func(v *visit) (to, flash string, err error) {
		member, err := v.api.AddMember(v.ctx, client.Member{Name: strings.TrimSpace(v.input("name")), Role: store.Role(v.input("role"))})
		return membersURL(v.team), "Added " + member.Name + ". Make them a token, with which they can sign in and connect.", err
	})
	d.form("/teams/{team}/members/{member}/role", membersPage, func(v *visit) (to, flash string, err error) {
		member, err := v.api.SetRole(v.ctx, v.path("member"), store.Role(v.input("role")))
		return membersURL(v.team), member.Name + " now has the role " + string(member.Role) + ".", err
	})
	d.form("/teams/{team}/members/{member}/remove", membersPage, func(v *visit) (to, flash string, err error) {
		member, err := v.api.RemoveMember(v.ctx, v.path("member"))
		return membersURL(v.team), "Removed " + member.Name + ".", err
	})
}

func membersPage(v *visit) (view, error) {
	all, err := v.api.Members(v.ctx)
	members, pages := paginate(v, all)
	return view{title: "Members", section: "Members", body: memberList(v, members, pages)}, err
}

// roles are those that the visitor can give.
func (v *visit) roles() []string {
	roles := []string{string(store.RoleMember), string(store.RoleAdmin)}
	if v.me.Role == store.RoleOperator && v.me.Team == "" {
		roles = append(roles, string(store.RoleOperator))
	}
	return roles
}

// manages leaves out the visitor themselves, who would be locked out by a slip.
func (v *visit) manages(m client.Member) bool {
	self := m.Name == v.me.Member && m.Role == v.me.Role
	return v.isAdmin() && !self && !v.me.Role.Below(m.Role)
}
