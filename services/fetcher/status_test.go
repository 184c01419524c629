package fetcher_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func withURL(c *fetcher.Config, _ *githubtest.Server) { c.DashboardURL = "https://mcp.example.com/" }

// building returns a deployment of a new commit that has been fetched.
func (r *rig) building(repo *githubtest.Repo) deployment.Deployment {
	r.link("ops", "acme")
	commit(repo, "main")
	return r.do(deployment.Deployment{Source: tools(""), Trigger: deployment.ByDeploy})
}

func (r *rig) end(d deployment.Deployment, state deployment.State) {
	d.Enter(state, time.Now())
	check(r.Store.Deployments.Put(r.Context(), d.Key(), d))
}

// shows waits until a commit's last status has a state.
func (r *rig) shows(repo *githubtest.Repo, d deployment.Deployment, state string) (last githubtest.Status) {
	r.Helper()
	r.eventually("the status is "+state, func() bool {
		for _, last = range repo.Statuses(d.Commit.SHA) {
			continue
		}
		stored, _, _ := r.Store.Reports.Get(r.Context(), d.Server+"."+d.Commit.SHA)
		return last.State == state && stored.State == state
	})
	return last
}

func TestEveryEndingReplacesThePendingStatus(t *testing.T) {
	r := newRig(t, withApp, withURL)
	repo := r.create(ours())
	for _, c := range []struct {
		state, description string
		end                func(deployment.Deployment)
	}{
		{"success", "Live: added ?" + strings.Repeat("é", 126) + "…", func(d deployment.Deployment) {
			d.Changes.Added = []string{"🚀" + strings.Repeat("é", 200)}
			r.end(d, deployment.Live)
		}},
		{"failure", "Failed while fetching", func(d deployment.Deployment) {
			d.Fail(errors.New("what the build printed"), time.Now())
			r.end(d, deployment.Failed)
		}},
		{"error", "Not deployed: superseded by a newer deployment", func(d deployment.Deployment) { r.end(d, deployment.Superseded) }},
		{"error", "Not deployed: cancelled", func(d deployment.Deployment) { check(r.Store.Deployments.Delete(t.Context(), d.Key())) }},
	} {
		d := r.building(repo)
		r.shows(repo, d, "pending")
		c.end(d)
		equal(t, r.shows(repo, d, c.state), githubtest.Status{
			SHA: d.Commit.SHA, Context: "slipway/ops/server", State: c.state, Description: c.description,
			TargetURL: "https://mcp.example.com/servers/ops/server/deployments/" + fmt.Sprint(d.Number),
		})
	}
	equal(t, r.github.Count("/statuses/"), 8)
}

func TestAStatusOutlastsAnOutageAndIsNotRepeatedAtAStart(t *testing.T) {
	r := newRig(t, withToken)
	repo := r.create(ours())
	r.github.Inject(githubtest.Fault{Path: "/statuses/", Status: http.StatusBadGateway, Times: 3})
	first := r.building(repo)
	r.shows(repo, first, "pending")
	r.end(first, deployment.Live)
	r.shows(repo, first, "success")

	storetest.Run(t, must(fetcher.New(r.Config)).Run)
	second := r.building(repo)
	r.end(second, deployment.Live)
	r.shows(repo, second, "success")
	equal(t, len(repo.Statuses(first.Commit.SHA)), 2)
}

func TestADraftThatIsDeletedLeavesTheStatusAlone(t *testing.T) {
	r := newRig(t, withApp)
	repo := r.create(ours())
	d := r.building(repo)
	r.shows(repo, d, "pending")
	draft := deployment.Deployment{ID: deployment.NewID(), Server: d.Server, Team: d.Team, Origin: d.Origin, Commit: d.Commit}
	r.end(draft, deployment.Queued)
	check(r.Store.Deployments.Delete(t.Context(), draft.Key()))
	r.end(d, deployment.Live)
	r.shows(repo, d, "success")
	equal(t, len(repo.Statuses(d.Commit.SHA)), 2)
}

func TestNoStatusGoesToAStrangersRepository(t *testing.T) {
	r := newRig(t, withToken)
	theirs := r.create(githubtest.Options{Foreign: true})
	r.end(r.building(theirs), deployment.Live)
	theirs.Rename("stranger/tools")
	repo := r.create(ours())
	r.shows(repo, r.building(repo), "pending")
	equal(t, r.github.Count("/statuses/"), 1)
}

func TestAStatusOutlastsARefusalOfTheApp(t *testing.T) {
	r := newRig(t, withApp)
	repo := r.create(ours())
	d := r.building(repo)
	r.shows(repo, d, "pending")
	remove := r.github.Inject(githubtest.Fault{Status: http.StatusForbidden})
	r.end(d, deployment.Live)
	r.eventually("it has been refused", func() bool { return strings.Contains(r.logged(), "a commit status") })
	remove()
	r.shows(repo, d, "success")
}
