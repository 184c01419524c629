package fetcher_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

const never, often = time.Hour, 10 * time.Millisecond

func polling(every time.Duration) option {
	return func(c *fetcher.Config, _ *githubtest.Server) { c.PollInterval = every }
}

func ours() githubtest.Options { return githubtest.Options{Private: true, Installed: true} }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// eventually polls for what has no event, such as a request at GitHub.
func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s\n%s", what, r.logged())
		}
	}
}

// follows adds a server, as control would after a deploy, and returns it once it has a head.
func (r *rig) follows(ref string, mode deployment.AutoDeploy) string {
	r.Helper()
	d := r.fetches(tools(ref))
	check(r.Store.Servers.Put(r.Context(), d.Server, deployment.Server{ID: d.Server, Team: d.Team, Source: d.Source, Origin: d.Origin, AutoDeploy: mode}))
	r.await(d.Server, func(h deployment.Head) bool { return h.SHA == d.Commit.SHA })
	return d.Server
}

func (r *rig) await(server string, holds func(deployment.Head) bool) (head deployment.Head) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	defer cancel()
	found := errors.New("found")
	err := r.Store.Heads.Watch(ctx, server, nil, func(e store.Entry[deployment.Head]) error {
		if head = e.Value; holds(head) {
			return found
		}
		return nil
	})
	if !errors.Is(err, found) {
		r.Fatalf("the head stayed %+v\n%s", head, r.logged())
	}
	return head
}

func (r *rig) reaches(server, sha string) deployment.Head {
	r.Helper()
	return r.await(server, func(h deployment.Head) bool { return h.SHA == sha && h.Held == "" })
}

func (r *rig) held(server, words string) deployment.Head {
	r.Helper()
	return r.await(server, func(h deployment.Head) bool { return strings.Contains(h.Held, words) })
}

func (r *rig) head(server string) (deployment.Head, uint64) {
	head, revision, err := r.Store.Heads.Get(r.Context(), server)
	check(err)
	return head, revision
}

// hint returns once the hint is acknowledged.
func (r *rig) hint(hint bus.Hint) {
	r.Helper()
	check(r.Bus.Hint(r.Context(), "", hint))
	r.eventually("the hint is acknowledged", func() bool { return must(r.Bus.JS.Stream(r.Context(), "hints")).CachedInfo().State.Msgs == 0 })
}

func pushed(repo *githubtest.Repo, ref string) bus.Hint {
	return bus.Hint{Change: bus.RefChanged, Repository: repo.ID, Ref: ref, FullName: "acme/tools", DefaultBranch: "main"}
}

func commit(repo *githubtest.Repo, branch string) string {
	return must(repo.Commit(branch, "Change", server("", deployment.NewID())))
}

func TestAHintCostsOneCallHoweverManyServersFollow(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	servers := []string{r.follows("", ""), r.follows("", ""), r.follows("", "")}
	sha, before := commit(repo, "main"), r.github.Count("")
	r.hint(pushed(repo, "refs/heads/other"))
	r.hint(pushed(repo, "refs/tags/main"))
	r.hint(bus.Hint{Change: bus.RefChanged, Repository: repo.ID + 1, Ref: "refs/heads/main"})
	r.hint(bus.Hint{Change: bus.AccessChanged, Account: "others"})
	equal(t, r.github.Count(""), before)

	r.hint(pushed(repo, "refs/heads/main"))
	equal(t, r.github.Count(""), before+1)
	for _, server := range servers {
		head, revision := r.head(server)
		equal(t, head.SHA, sha)
		r.hint(pushed(repo, "refs/heads/main"))
		_, after := r.head(server)
		equal(t, after, revision)
	}
}

func TestAHeadThatIsDeletedIsWrittenAgain(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	server := r.follows("", "")
	sha := commit(repo, "main")
	check(r.Store.Heads.Delete(t.Context(), server))
	r.reaches(server, sha)
}

func TestAHintOutlastsAnOutage(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	server := r.follows("", "")
	sha := commit(repo, "main")
	r.github.Inject(githubtest.Fault{Status: http.StatusBadGateway, Times: 3})
	r.hint(pushed(repo, "refs/heads/main"))
	head, _ := r.head(server)
	equal(t, head.SHA, sha)
}

func TestRefsThatMoveOrGo(t *testing.T) {
	r := newRig(t, withApp, polling(often))
	repo := r.create(ours())
	first := must(repo.Head("main"))
	second := commit(repo, "fix/#1")
	check(repo.Tag("v1", first))
	byDefault, branch, tag := r.follows("", ""), r.follows("fix/#1", ""), r.follows("v1", "")

	check(repo.SetRef("refs/tags/v1", second))
	r.reaches(tag, second)
	check(repo.SetRef("refs/heads/fix/#1", ""))
	r.held(branch, "acme/tools no longer has the branch fix/#1")
	check(repo.SetRef("refs/heads/fix/#1", first))
	r.reaches(branch, first)

	third := commit(repo, "trunk")
	check(repo.SetDefaultBranch("trunk"))
	equal(t, r.reaches(byDefault, third).Origin.Ref, "refs/heads/trunk")
}

func TestAPushToARenamedDefaultBranchIsSeen(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	server := r.follows("", "")
	sha := commit(repo, "trunk")
	check(errors.Join(repo.SetDefaultBranch("trunk"), repo.SetRef("refs/heads/main", "")))
	r.hint(bus.Hint{Change: bus.RefChanged, Repository: repo.ID, Ref: "refs/heads/trunk", DefaultBranch: "trunk"})
	equal(t, r.reaches(server, sha).Origin.Ref, "refs/heads/trunk")
}

func TestAReusedNameNeverLeadsToAStrangersCode(t *testing.T) {
	for _, credential := range []option{withApp, withToken} {
		r := newRig(t, credential, polling(often))
		repo := r.create(ours())
		id := r.follows("", "")
		before, _ := r.head(id)
		repo.Rename("acme/renamed")
		must(r.github.Create("acme/tools", server("", "a stranger's"), ours()))
		r.github.RevokeTokens()
		sha := must(repo.Commit("main", "Ours", server("", "ours")))
		equal(t, r.reaches(id, sha).Origin.FullName, "acme/renamed")
		for _, preset := range []string{sha, ""} {
			d := r.do(deployment.Deployment{Source: tools(""), Origin: before.Origin, Commit: deployment.Commit{SHA: preset}})
			equal(t, string(must(r.snapshot(d).ReadFile("index.js"))), "ours")
		}
		byName := r.do(deployment.Deployment{Server: id, Source: tools("")})
		contains(t, fmt.Sprint(byName.Error), "acme/tools is now another repository")
		equal(t, byName.Origin, deployment.Origin{})
	}
}

func TestARemovedAppHoldsTheHeadUntilItIsBack(t *testing.T) {
	for words, private := range map[string]bool{"may no longer read it": true, "App is no longer installed on acme/tools": false} {
		r := newRig(t, withApp, polling(never))
		repo := r.create(githubtest.Options{Private: private, Installed: true})
		server, asked := r.follows("", ""), r.follows("", deployment.OnPush)
		repo.SetInstalled(false)
		sha := commit(repo, "main")
		r.hint(bus.Hint{Change: bus.AccessChanged, Account: "ACME"})
		r.held(server, words)
		if !private {
			r.reaches(asked, sha)
		}
		repo.SetInstalled(true)
		r.hint(bus.Hint{Change: bus.AccessChanged, Account: "acme"})
		r.reaches(server, sha)
	}
}

func TestAFetcherLooksWhenItStartsAndTwoAgree(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	server := r.follows("", "")
	sha := commit(repo, "main")
	storetest.Run(t, must(fetcher.New(r.Config)).Run)
	r.reaches(server, sha)
	for range 10 {
		sha = commit(repo, "main")
		check(r.Bus.Hint(t.Context(), "", pushed(repo, "refs/heads/main")))
	}
	r.hint(pushed(repo, "refs/heads/other"))
	head, _ := r.head(server)
	equal(t, head.SHA, sha)
}

func TestALateAnswerDoesNotReplaceANewerOne(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	server := r.follows("", "")
	commit(repo, "main")
	gate := make(chan struct{})
	r.github.Inject(githubtest.Fault{Late: gate, Times: 1})
	check(r.Bus.Hint(t.Context(), "", pushed(repo, "refs/heads/main")))
	gate <- struct{}{}

	newer, _ := r.head(server) // as another fetcher would write it
	newer.SHA = commit(repo, "main")
	check(r.Store.Heads.Put(t.Context(), server, newer))
	_, revision := r.head(server)
	close(gate)
	r.hint(pushed(repo, "refs/heads/other"))
	_, after := r.head(server)
	equal(t, after, revision)
}

func TestPollsLeaveCallsForDeploys(t *testing.T) {
	r := newRig(t, polling(often))
	repo := r.create(githubtest.Options{})
	r.github.Limit(60, time.Now().Add(time.Hour))
	server := r.follows("", deployment.OnPush)
	time.Sleep(30 * often) // for polls that must not happen
	if calls := r.github.Count(""); calls > 5 {
		t.Errorf("a deploy and its polls made %d calls at once", calls)
	}
	sha := commit(repo, "main")
	r.hint(pushed(repo, "refs/heads/main"))
	r.reaches(server, sha)
}

func TestRetryAfterIsObeyed(t *testing.T) {
	r := newRig(t, withToken, polling(often))
	repo := r.create(githubtest.Options{})
	server := r.follows("", "")
	began := time.Now()
	r.github.Inject(githubtest.Fault{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Times: 1})
	r.eventually("a poll is refused", func() bool { return strings.Contains(r.logged(), "cannot look for pushes") })
	check(r.Bus.Hint(t.Context(), "", pushed(repo, "refs/heads/main")))
	if waited := r.reaches(server, commit(repo, "main")).Asked.Sub(began); waited < time.Second {
		t.Errorf("it asked again after %s", waited)
	}
}

func TestAPresetCommitIsFetchedWithTwoCalls(t *testing.T) {
	r := newRig(t, withApp)
	repo := r.create(ours())
	first := r.fetches(tools(""))
	commit(repo, "main")
	before := r.github.Count("")
	d := r.do(deployment.Deployment{Source: tools(""), Origin: first.Origin, Commit: deployment.Commit{SHA: first.Commit.SHA}})
	equal(t, r.github.Count("")-before, 2)
	equal(t, fmt.Sprint(d.Commit, d.Origin), fmt.Sprint(first.Commit, first.Origin))
	equal(t, string(must(r.snapshot(d).ReadFile("index.js"))), "first")

	d = r.do(deployment.Deployment{Source: tools(""), Origin: first.Origin, Commit: deployment.Commit{SHA: strings.Repeat("a", 40)}})
	contains(t, d.Error.Error(), "has no branch, tag or commit")
}

func TestChecksHoldAHeadUntilAllHavePassed(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	eager, careful := r.follows("", ""), r.follows("", deployment.OnChecks)
	sha := commit(repo, "main")
	repo.SetStatus(githubtest.Status{SHA: sha, Context: "slipway/default/one", State: "success"})
	repo.SetStatus(githubtest.Status{SHA: sha, Context: "slipway/default/two", State: "pending"})
	repo.SetSuite(sha, "idle-app", 0, "")
	r.hint(pushed(repo, "refs/heads/main"))
	r.reaches(eager, sha)
	then := func(words string) {
		t.Helper()
		r.hint(bus.Hint{Change: bus.ChecksChanged, Repository: repo.ID, Commit: sha})
		head, _ := r.head(careful)
		equal(t, head.SHA+strings.Split(strings.ReplaceAll(head.Held, sha[:7], "SHA"), ";")[0], sha+words)
	}
	then("waiting for checks of SHA, which has none yet")
	for i := range 100 {
		repo.SetCheck(sha, fmt.Sprint("lint ", i), []string{"success", "skipped", "neutral"}[i%3])
	}
	repo.SetCheck(sha, "test", "")
	then("waiting for checks of SHA: test")
	repo.SetCheck(sha, "test", "timed_out")
	then("checks of SHA failed: test")
	repo.SetCheck(sha, "test", "success")
	repo.SetSuite(sha, "github-actions", 101, "")
	then("waiting for checks of SHA: github-actions")
	repo.SetSuite(sha, "github-actions", 101, "success")
	repo.SetStatus(githubtest.Status{SHA: sha, Context: "ci", State: "error"})
	then("checks of SHA failed: ci")
	repo.SetStatus(githubtest.Status{SHA: sha, Context: "ci", State: "success"})
	then("")
}

func TestAPushThatGitHubRefusedForAWhileIsFoundWithNoOtherDelivery(t *testing.T) {
	r := newRig(t, withApp, polling(never))
	repo := r.create(ours())
	server, sha := r.follows("", ""), commit(repo, "main")
	remove := r.github.Inject(githubtest.Fault{Status: http.StatusForbidden})
	r.hint(pushed(repo, "refs/heads/main"))
	r.held(server, "403")
	remove()
	r.reaches(server, sha)
}
