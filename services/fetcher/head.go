package fetcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// look asks GitHub, and writes the heads that differ. Each is swapped from the revision that it had
// before the question, so an answer that another fetcher has overtaken is thrown away.
func (t *track) look(ctx context.Context, why reason) error {
	for {
		if err := t.lookOnce(ctx, why); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (t *track) lookOnce(ctx context.Context, why reason) error {
	t.mu.Lock()
	servers := t.on(t.target)
	t.mu.Unlock()
	stored, checked := map[string]store.Entry[deployment.Head]{}, false
	for id, f := range servers {
		head, revision, err := t.Store.Heads.Get(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		stored[id] = store.Entry[deployment.Head]{Value: head, Revision: revision}
		checked = checked || f.mode == deployment.OnChecks
	}

	seen, err := t.see(ctx, why)
	if err != nil {
		return err
	}
	for _, waits := range []bool{false, true} { // those who wait for checks must not hold up the others
		if waits && checked && seen.Held == "" {
			if err := t.judge(ctx, why.checks); err != nil {
				return err
			}
			seen.Held = t.checks.held
		}
		for id, f := range servers {
			if (f.mode == deployment.OnChecks) == waits {
				err = errors.Join(err, t.write(ctx, id, f, stored[id], seen))
			}
		}
	}
	return err
}

func (t *track) write(ctx context.Context, server string, f following, stored store.Entry[deployment.Head], head deployment.Head) error {
	if !f.asked && !head.Origin.Writable {
		// The origin stays the team's own, so that following goes on when access is back.
		head.Origin.Writable = true
		head.Held = fmt.Sprintf("the GitHub App is no longer installed on %s, and no token may write to it; "+
			"install the App again, or deploy with --auto-deploy %s", head.Origin.FullName, f.mode)
	}
	old := stored.Value
	if now, _ := t.followed(server); now != f || old.Origin == head.Origin && old.SHA == head.SHA && old.Held == head.Held {
		return nil
	}
	_, err := t.Store.Heads.Swap(ctx, server, head, stored.Revision)
	return err
}

// see returns the head as GitHub has it. An error is one that may pass, and says nothing of the head.
func (t *track) see(ctx context.Context, why reason) (deployment.Head, error) {
	head := deployment.Head{Asked: time.Now()}
	github, err := t.links.client(ctx, t.team)
	if err != nil {
		return head, err
	}
	t.github = github
	var repo repository
	err = t.github.with(ctx, t.repository, func(r repository) (err error) {
		repo = r
		head.SHA, err = r.head(ctx, t.ref, t.sha)
		return err
	})
	// Without a delivery, nothing else tells of a new name or another default branch.
	if err == nil && head.SHA != t.sha && t.sha != "" && !why.pushed && !why.access {
		repo, err = t.github.open(ctx, byID(t.repository))
	}
	t.refused = status(err) == http.StatusForbidden || isPassing(err)
	switch {
	case isLasting(err):
		head.Origin, head.SHA, head.Held = t.origin, "", t.github.lost(err, t.origin.FullName)
		head.Origin.Writable = true // as far as anyone knows
		return head, nil
	case err != nil:
		return head, err
	}
	t.origin, t.sha = repo.origin(t.ref), head.SHA
	if t.ref == "" {
		t.origin.Ref = "refs/heads/" + repo.GetDefaultBranch()
	}
	if head.Origin = t.origin; head.SHA == "" {
		name := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ").Replace(t.origin.Ref)
		head.Held = fmt.Sprintf("%s no longer has the %s; push it again, or deploy with another --ref", t.origin.FullName, name)
	}
	return head, nil
}

// head returns the commit of a ref or of the default branch, or none if there is no such ref. With
// credentials, the answer that it is still the known one is free.
func (r repository) head(ctx context.Context, ref, known string) (string, error) {
	if ref == "" {
		ref = "HEAD"
	}
	req, err := r.contents.NewRequest(http.MethodGet, r.path("commits", strings.TrimPrefix(ref, "refs/")), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Accept", "application/vnd.github.v3.sha")
	if known != "" {
		req.Header.Set("If-None-Match", `"`+known+`"`)
	}
	var sha strings.Builder
	resp, err := r.contents.Do(ctx, req, &sha)
	switch code := status(err); {
	case resp != nil && resp.StatusCode == http.StatusNotModified:
		return known, nil
	case (code == http.StatusUnprocessableEntity || code == http.StatusConflict) && !ofToken(err):
		return "", nil
	case err == nil && (sha.Len() != 40 || !hash.MatchString(sha.String())):
		return "", errors.New("the answer is not a commit's hash") // as from a network's sign-in page
	}
	return sha.String(), err
}
