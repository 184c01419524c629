//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// followed is a repository that the App is installed on, and its server.
type followed struct {
	repository
	platform
	t *testing.T
}

func (p platform) deployFollowed(t *testing.T, flags ...string) followed {
	t.Helper()
	repo := push(t, version("first"), githubtest.Options{Private: true, Installed: true})
	p.deploy(t, repo.source, flags...)
	return followed{repo, p, t}
}

func (f followed) change(text any) string { return f.commit(f.t, "main", version(text)) }

func (f followed) send(deliveries ...githubtest.Delivery) {
	f.t.Helper()
	for _, d := range deliveries {
		check(f.t, d.Send(f.t.Context(), f.URL))
	}
}

func (f followed) awaitLive(sha string) {
	f.t.Helper()
	eventually(f.t, sha+" is live", func() bool { return f.status(f.t, f.name).Commit == sha })
}

func (f followed) awaitWords(words string) {
	f.t.Helper()
	eventually(f.t, "status says "+words, func() bool { return strings.Contains(f.run(f.t, "status", f.name), words) })
}

func (f followed) awaitCommitStatus(sha, state string) (last githubtest.Status) {
	f.t.Helper()
	eventually(f.t, sha+" shows "+state, func() bool {
		if all := f.Statuses(sha); len(all) > 0 {
			last = all[len(all)-1]
		}
		return last.State == state
	})
	return last
}

func TestPushesByWebhookAlone(t *testing.T) {
	t.Parallel()
	p := up(t, append(github.AppEnv(), "--poll-interval=1h")...)

	t.Run("a push goes live once, and a pinned server stays", func(t *testing.T) {
		f := p.deployFollowed(t)
		first := f.status(t, f.name).Commit
		pinned := p.deploy(t, f.source, "--name", unique(), "--ref", first, "--auto-deploy", "push")
		client := p.connect(t, f.name)
		sha := f.change("second")
		delivery := f.Push("main")
		f.send(delivery, delivery)
		f.awaitLive(sha)
		equal(t, client.version(), "second")

		f.commit(t, "other", version("other"))
		f.send(delivery, f.Push("main"), f.Push("other"))
		sha = f.change("third")
		f.send(f.Push("main"))
		f.awaitLive(sha)
		equal(t, decode[struct{ Deployment struct{ Number int } }](t, p.run(t, "status", f.name, "--json")).Deployment.Number, 3)
		equal(t, p.status(t, pinned.Name).Deployment.ID, pinned.Deployment.ID)
	})

	t.Run("a burst ends on the last commit, in any order", func(t *testing.T) {
		f := p.deployFollowed(t)
		var commits []string
		var late []githubtest.Delivery
		for i := range 8 {
			commits, late = append(commits, f.change(i)), append(late, f.Push("main"))
			f.send(f.Push("main"))
		}
		f.awaitLive(commits[7])
		sha := f.change("its delivery is lost")
		slices.Reverse(late)
		f.send(late...)
		f.awaitLive(sha)
		f.awaitCommitStatus(sha, "success")
		for _, sha := range commits {
			eventually(t, sha+" is no longer pending", func() bool {
				all := f.Statuses(sha)
				return len(all) == 0 || all[len(all)-1].State != "pending"
			})
		}
	})

	t.Run("statuses tell what changed or failed, and no more", func(t *testing.T) {
		f := p.deployFollowed(t)
		sha := f.commit(t, "main", files{"index.js": strings.Replace(serverJS, "  boot: ", "  born: ", 1)})
		f.send(f.Push("main"))
		equal(t, f.awaitCommitStatus(sha, "success").Description, "Live: added born; removed boot")

		broken := f.commit(t, "main", building("echo private words; exit 1"))
		f.send(f.Push("main"))
		shown := f.awaitCommitStatus(broken, "failure")
		equal(t, shown.Context+": "+shown.Description, "slipway/default/"+f.name+": Failed while building")
		equal(t, f.status(t, f.name).Commit, sha)
		code, page := p.get(t, strings.TrimPrefix(shown.TargetURL, p.URL), "")
		equal(t, code, 200)
		contains(t, page, "Sign in with a token")
		lacks(t, page, "private words")
		_, page = p.visit(t).get(shown.TargetURL)
		contains(t, page, "It failed while building", "private words")
	})

	t.Run("checks, a deleted branch and a removed App hold a push", func(t *testing.T) {
		f := p.deployFollowed(t, "--auto-deploy", "checks")
		before, sha := f.status(t, f.name).Deployment.ID, f.change("second")
		f.send(f.Push("main"))
		f.awaitWords(sha[:7] + ", which has none yet")
		f.send(f.SetCheck(sha, "unit", "failure"))
		f.awaitWords("failed: unit")
		equal(t, f.status(t, f.name).Deployment.ID, before)
		f.send(f.SetCheck(sha, "unit", "success"))
		f.awaitLive(sha)

		check(t, f.SetRef("refs/heads/main", ""))
		f.send(f.Push("main"))
		f.awaitWords("no longer has the branch main")
		f.SetInstalled(false)
		f.send(f.Event("installation", map[string]any{"action": "deleted"}))
		f.awaitWords("may no longer read it")
		equal(t, p.connect(t, f.name).version(), "second")
	})
}

func TestPushesByPollingAlone(t *testing.T) {
	t.Parallel()
	p := up(t, "SLIPWAY_GITHUB_TOKEN="+github.Token, "--poll-interval=100ms")
	f := p.deployFollowed(t)
	f.awaitLive(f.change("second"))

	f.Rename("acme/" + unique())
	_, err := github.Create(f.source, version("a stranger's"), githubtest.Options{})
	check(t, err)
	p.deployFails(t, []string{f.source}, "fetching", "is now another repository")
	p.run(t, "config", "set", f.name, "auto-deploy", "checks")
	sha := f.change("third")
	f.awaitWords(sha[:7] + ", which has none yet")
	f.SetCheck(sha, "unit", "success")
	f.awaitLive(sha)
	equal(t, p.connect(t, f.name).version(), "third")
}
