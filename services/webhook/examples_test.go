package webhook_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// expected reads an example with go-github, which knows the shapes independently.
func expected(event string, body []byte) bus.Hint {
	about := func(change bus.Change, repo *github.Repository, commit string) bus.Hint {
		return bus.Hint{Change: change, Repository: repo.GetID(), FullName: repo.GetFullName(), DefaultBranch: repo.GetDefaultBranch(), Commit: commit}
	}
	parsed, _ := github.ParseWebHook(event, body)
	switch e := parsed.(type) {
	case *github.PushEvent:
		return bus.Hint{Change: bus.RefChanged, Repository: e.Repo.GetID(), FullName: e.Repo.GetFullName(), DefaultBranch: e.Repo.GetDefaultBranch(), Ref: e.GetRef()}
	case *github.CheckRunEvent:
		if e.GetAction() == "completed" {
			return about(bus.ChecksChanged, e.Repo, e.CheckRun.GetHeadSHA())
		}
	case *github.CheckSuiteEvent:
		if e.GetAction() == "completed" {
			return about(bus.ChecksChanged, e.Repo, e.CheckSuite.GetHeadSHA())
		}
	case *github.StatusEvent:
		return about(bus.ChecksChanged, e.Repo, e.GetSHA())
	case *github.RepositoryEvent:
		return about(bus.AccessChanged, e.Repo, "")
	case *github.InstallationEvent:
		return bus.Hint{Change: bus.AccessChanged, Account: e.Installation.Account.GetLogin()}
	case *github.InstallationRepositoriesEvent:
		return bus.Hint{Change: bus.AccessChanged, Account: e.Installation.Account.GetLogin()}
	}
	return bus.Hint{}
}

func TestGitHubsOwnExamples(t *testing.T) {
	dir := t.TempDir()
	install := exec.Command("npm", "install", "--prefix", dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "@octokit/webhooks-examples@7.6.1")
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	var events []struct {
		Name     string
		Examples []json.RawMessage
	}
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "node_modules/@octokit/webhooks-examples/api.github.com/index.json"))), &events))

	r, hinted := newRig(t, secret), map[string]bool{}
	for _, event := range events {
		for _, example := range event.Examples {
			hint := expected(event.Name, example)
			if hint.Change == "" {
				r.expect(r.signed(event.Name, string(example)), http.StatusOK, hint)
				continue
			}
			hinted[event.Name] = true
			r.expect(r.signed(event.Name, string(example)), http.StatusAccepted, hint)
			form := r.signed(event.Name, "payload="+url.QueryEscape(string(example)))
			form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			r.expect(form, http.StatusAccepted, hint)
		}
	}
	equal(t, len(hinted), 7)
}
