package fetcher_test

import (
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// link gives the rig's team a name and links.
func (r *rig) link(name string, owners ...string) {
	check(r.Store.Teams.Put(r.Context(), "team", store.Team{ID: "team", Name: name, GitHub: owners}))
}

func TestCredentialsAreOnlyForLinkedOwners(t *testing.T) {
	for name, credential := range map[string]option{"App": withApp, "token": withToken} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, credential)
			repo := r.create(ours())
			r.fetches(tools(""))
			check(r.Store.Teams.Put(r.Context(), "other", store.Team{Name: "other", GitHub: []string{"acme"}}))
			r.fails(tools(""), "not linked to the team default")
			r.link("research", "elsewhere")
			r.fails(tools(""), "slipway github add OWNER --team research")
			r.link("research", "acme")
			r.fetches(tools(""))
			repo.Rename("rival/tools")
			r.fails(tools(""), "has moved to an owner that is not linked")
		})
	}
}

func TestAnUnlinkedPublicRepositoryIsReadAsAStranger(t *testing.T) {
	r := newRig(t, withApp, withToken)
	r.link("research")
	r.create(githubtest.Options{Installed: true})
	equal(t, r.fetches(tools("")).Origin.Writable, false)
	equal(t, len(r.github.Grants()), 0)
}

func TestPushesAreFollowedOnlyWhileTheOwnerIsLinked(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	r.link("research", "acme")
	repo := r.create(ours())
	server := r.follows("", "")
	r.link("research")
	sha := commit(repo, "main")
	r.hint(pushed(repo, "refs/heads/main"))
	equal(t, r.held(server, "not linked").SHA, "")
	r.link("research", "acme")
	r.hint(pushed(repo, "refs/heads/main"))
	r.reaches(server, sha)
}
