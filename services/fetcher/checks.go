package fetcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	maxCheckPages = 10 // of 100 each
	maxCheckPause = 5 * time.Minute
)

// A verdict is what a commit's checks came to. Once they have passed, they are not read again.
type verdict struct {
	sha   string
	held  string    // why they have not passed
	since time.Time // when they were first read
	due   time.Time // when a poll reads them next
}

// judge brings the verdict up to date. The longer a commit has waited, the less often a poll reads
// its checks, since those calls are not free.
func (t *track) judge(ctx context.Context, hinted bool) error {
	now := time.Now()
	v := t.checks
	switch {
	case v.sha != t.sha:
		v = verdict{sha: t.sha, since: now}
	case v.held == "": // they have passed
		return nil
	case !hinted && now.Before(v.due):
		return nil
	}
	var all checks
	err := t.github.with(ctx, t.repository, func(r repository) (err error) {
		all, err = r.readChecks(ctx, v.sha)
		return err
	})
	switch {
	case denied(err):
		v.held = fmt.Sprintf("GitHub refused to show the checks of %.7s (%d); let the App or the token read Checks and Commit statuses", v.sha, status(err))
	case err != nil:
		return err
	default:
		v.held = all.hold(v.sha)
	}
	v.due = now.Add(min(now.Sub(v.since)/10, maxCheckPause))
	t.checks = v
	return nil
}

// checks is what three of GitHub's lists say of a commit.
type checks struct {
	Runs   []struct{ Name, Status, Conclusion string } `json:"check_runs"`
	Suites []struct {
		Status, Conclusion string
		App                struct{ Name, Slug string }
		Runs               int `json:"latest_check_runs_count"`
	} `json:"check_suites"`
	Statuses []struct{ Context, State string }
	unread   bool // there are too many
}

func (r repository) readChecks(ctx context.Context, sha string) (all checks, err error) {
	for _, list := range []string{"check-runs", "check-suites", "status"} {
		for n := 1; ; n++ {
			if n > maxCheckPages {
				return checks{unread: true}, nil
			}
			var page checks
			resp, err := get(ctx, r.checks, fmt.Sprint(r.path("commits", sha, list), "?per_page=100&page=", n), &page)
			if err != nil {
				return all, err
			}
			all.Runs = append(all.Runs, page.Runs...)
			all.Suites = append(all.Suites, page.Suites...)
			all.Statuses = append(all.Statuses, page.Statuses...)
			if resp.NextPage == 0 {
				break
			}
		}
	}
	return all, nil
}

// hold says why the checks have not passed, if they have not.
func (c checks) hold(sha string) string {
	var passed, pending, failed, suites []string
	for _, run := range c.Runs {
		switch {
		case run.Status != "completed":
			pending = append(pending, run.Name)
		case slices.Contains([]string{"success", "neutral", "skipped"}, run.Conclusion):
			passed = append(passed, run.Name)
		default:
			failed = append(failed, run.Name)
		}
	}
	for _, s := range c.Statuses {
		switch {
		case strings.HasPrefix(s.Context, deployment.StatusPrefix): // slipway's own
		case s.State == "pending":
			pending = append(pending, s.Context)
		case s.State == "success":
			passed = append(passed, s.Context)
		default:
			failed = append(failed, s.Context)
		}
	}
	// A workflow's later jobs have no run yet, and one that cannot start never gets any. Other Apps
	// are given a suite whether or not they mean to use it.
	for _, suite := range c.Suites {
		name := cmp.Or(suite.App.Name, suite.App.Slug)
		switch {
		case suite.Status != "completed" && (suite.Runs > 0 || suite.App.Slug == "github-actions"):
			suites = append(suites, name)
		case suite.Runs == 0 && (suite.Conclusion == "failure" || suite.Conclusion == "startup_failure"):
			failed = append(failed, name)
		}
	}
	if len(pending) == 0 {
		pending = suites
	}
	switch {
	case c.unread:
		return fmt.Sprintf("%.7s has more than %d checks, which is more than slipway reads; deploy it by hand", sha, 100*maxCheckPages)
	case len(failed) > 0:
		return fmt.Sprintf("checks of %.7s failed: %s; run them again, or push a fix", sha, listNames(failed))
	case len(pending) > 0:
		return fmt.Sprintf("waiting for checks of %.7s: %s", sha, listNames(pending))
	case len(passed) == 0:
		return fmt.Sprintf("waiting for checks of %.7s, which has none yet; if the repository runs none, use --auto-deploy push", sha)
	}
	return ""
}

func listNames(names []string) string {
	slices.Sort(names)
	return shorten(strings.Join(slices.Compact(names), ", "), maxMessage)
}
