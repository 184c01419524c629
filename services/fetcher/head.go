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

// A storedHead is a server's head as it was before GitHub was asked.
type storedHead struct {
	following
	server   string
	head     deployment.Head
	revision uint64
}

func (t *track) lookOnce(ctx context.Context, why reason) error {
	onPush, onChecks, err := t.storedHeads(ctx)
	if err != nil {
		return err
	}
	seen, err := t.see(ctx, why)
	if err != nil {
		return err
	}
	// These come first, so that reading the checks does not hold them up.
	for _, stored := range onPush {
		err = errors.Join(err, t.write(ctx, stored, seen))
	}
	if len(onChecks) > 0 && seen.Held == "" {
		if err := t.judge(ctx, why.checks); err != nil {
			return err
		}
		seen.Held = t.checks.held
	}
	for _, stored := range onChecks {
		err = errors.Join(err, t.write(ctx, stored, seen))
	}
	return err
}

// storedHeads reads the heads of the track's servers, by their mode of auto-deploy.
func (t *track) storedHeads(ctx context.Context) (onPush, onChecks []storedHead, err error) {
	t.mu.Lock()
	servers := t.serversOn(t.target)
	t.mu.Unlock()
	for id, f := range servers {
		head, revision, err := t.Store.Heads.Get(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, nil, err
		}
		stored := storedHead{following: f, server: id, head: head, revision: revision}
		if f.mode == deployment.OnChecks {
			onChecks = append(onChecks, stored)
		} else {
			onPush = append(onPush, stored)
		}
	}
	return onPush, onChecks, nil
}

// write replaces a server's head, if it differs.
func (t *track) write(ctx context.Context, stored storedHead, head deployment.Head) error {
	if !stored.asked && !head.Origin.Writable {
		// The origin stays the team's own, so that following goes on when access is back.
		head.Origin.Writable = true
		head.Held = fmt.Sprintf("the GitHub App is no longer installed on %s, and no token may write to it; "+
			"install the App again, or deploy with --auto-deploy %s", head.Origin.FullName, stored.mode)
	}
	if now, _ := t.followed(stored.server); now != stored.following {
		return nil // it has moved on since
	}
	if old := stored.head; old.Origin == head.Origin && old.SHA == head.SHA && old.Held == head.Held {
		return nil
	}
	_, err := t.Store.Heads.Swap(ctx, stored.server, head, stored.revision)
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
	moved := t.sha != "" && head.SHA != t.sha
	if err == nil && moved && !why.pushed && !why.access {
		repo, err = t.github.open(ctx, byID(t.repository))
	}
	t.refused = status(err) == http.StatusForbidden || isPassing(err)
	switch {
	case isLasting(err):
		head.SHA = ""
		head.Held = t.github.lost(err, t.origin.FullName)
		head.Origin = t.origin
		head.Origin.Writable = true // as far as anyone knows
		return head, nil
	case err != nil:
		return head, err
	}
	t.sha = head.SHA
	t.origin = repo.origin(t.ref)
	if t.ref == "" {
		t.origin.Ref = "refs/heads/" + repo.GetDefaultBranch()
	}
	head.Origin = t.origin
	if head.SHA == "" {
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
	case (code == http.StatusUnprocessableEntity || code == http.StatusConflict) && !ofToken(err): // no such ref, or no commit at all
		return "", nil
	case err == nil && (sha.Len() != 40 || !hash.MatchString(sha.String())):
		return "", errors.New("the answer is not a commit's hash") // as from a network's sign-in page
	}
	return sha.String(), err
}
