package fetcher

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// links keeps slipway's credentials, for each team, to the GitHub owners that an operator has linked to it.
type links struct {
	teams        *store.Mirror[store.Team]
	full, public *client // with slipway's credentials, and with none
}

// A confinement keeps a client's credentials to the owners that are linked to a team.
type confinement struct {
	team   store.Team
	public *client // for every other owner
}

func newLinks(s *store.Store, full *client) (*links, error) {
	public, err := newClient(GitHub{APIURL: full.APIURL})
	return &links{teams: store.NewMirror(s.Teams, nil), full: full, public: public}, err
}

// client returns the one through which a team reads GitHub, as its links stand now. The default team
// is not confined while no team has a link.
func (l *links) client(ctx context.Context, id string) (*client, error) {
	if !l.full.hasCredentials() {
		return l.full, nil
	}
	if err := l.teams.Sync(ctx); err != nil {
		return nil, err
	}
	var team store.Team
	if e := l.teams.Peek(id); e != nil {
		team = e.Value
	}
	linked := func(e *store.Entry[store.Team]) bool { return len(e.Value.GitHub) > 0 }
	if team.Name == store.DefaultTeam && !slices.ContainsFunc(l.teams.All(), linked) {
		return l.full, nil
	}
	confined := *l.full
	confined.confined = &confinement{team: team, public: l.public}
	return &confined, nil
}

// covers reports whether the client's credentials may be used for a repository, given as OWNER/NAME.
func (c *client) covers(name string) bool {
	owner, _, _ := strings.Cut(strings.ToLower(name), "/")
	return c.confined == nil || slices.Contains(c.confined.team.GitHub, owner)
}

// open reads a repository with the best credential that its owner's link allows, or else with none.
// The owner that counts is the one in GitHub's answer, since a name may redirect to another's.
func (c *client) open(ctx context.Context, address string) (repository, error) {
	name, named := strings.CutPrefix(address, "repos/")
	if named && !c.covers(name) {
		return c.confined.public.open(ctx, address)
	}
	repo, err := c.openWithCredentials(ctx, address)
	if err != nil || c.covers(repo.GetFullName()) {
		return repo, err
	}
	repo, err = c.confined.public.open(ctx, address)
	if named && status(err) == http.StatusNotFound {
		err = &deployment.Failure{
			Cause: "the repository " + name + " has moved to an owner that is not linked to the team " + c.confined.team.Name,
			Next:  c.confined.unlinked(name).Next,
		}
	}
	return repo, err
}

// kept returns a repository as it was last opened in a way that the client is allowed.
func (c *client) kept(id int64) (repository, bool) {
	repo, ok := c.lastOpened(byID(id))
	if ok && !c.covers(repo.GetFullName()) {
		return c.confined.public.kept(id)
	}
	return repo, ok
}

// payer returns the client whose rate limit a repository is read on.
func (c *client) payer(fullName string) *client {
	if c.covers(fullName) {
		return c
	}
	return c.confined.public
}

// unlinked is the refusal for another owner's repository. It is the same whether or not the repository exists.
func (c *confinement) unlinked(name string) *deployment.Failure {
	return &deployment.Failure{
		Cause: "the repository " + name + " does not exist, or it is private and its owner is not linked to the team " + c.team.Name,
		Next:  "check the name, or have the operator run slipway github add OWNER --team " + c.team.Name,
	}
}
