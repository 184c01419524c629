package fetcher

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	maxRef     = 255
	maxMessage = 200
	// maxRefParts bounds the calls that are spent on finding where a branch's name ends.
	maxRefParts = 5
)

var (
	hash = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)
	// No ref can match this, and GitHub would take some of it for an expression or a path.
	notRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|//|(^|/)\.|^/|/$`)
)

// A revision is a commit, and the branch or tag that led to it, if any.
type revision struct {
	ref    string // refs/heads/NAME or refs/tags/NAME
	commit deployment.Commit
}

// resolve finds the commit that a source names. It splits the source's Tree into
// a Ref and a Dir, which yield to those that the user gave.
func (r repository) resolve(ctx context.Context, source *deployment.Source) (revision, error) {
	if source.Tree != "" {
		ref, dir, rev, err := r.splitTree(ctx, source.Tree)
		if err != nil {
			return revision{}, err
		}
		source.Ref = cmp.Or(source.Ref, ref)
		source.Dir = cmp.Or(source.Dir, dir)
		source.Tree = ""
		if source.Ref == ref {
			return rev, nil
		}
	}
	rev, found, err := r.lookUp(ctx, source.Ref)
	if err == nil && !found {
		err = &deployment.Failure{
			Cause: fmt.Sprintf("%s has no branch, tag or commit %.255q", r.GetFullName(), cmp.Or(source.Ref, r.GetDefaultBranch())),
			Next:  "check its spelling and that it is pushed; the default branch is " + r.GetDefaultBranch(),
		}
	}
	return rev, err
}

// splitTree divides what follows /tree/ in a URL. Git allows no branch a/b
// beside a branch a, so the first prefix that resolves is the ref.
func (r repository) splitTree(ctx context.Context, tree string) (ref, dir string, rev revision, err error) {
	parts := strings.Split(strings.Trim(tree, "/"), "/")
	first := 1 // the fewest parts that the ref can have
	for _, known := range []string{r.GetDefaultBranch(), "refs/heads/", "refs/tags/"} {
		if strings.HasPrefix(tree+"/", strings.TrimSuffix(known, "/")+"/") {
			first = 1 + strings.Count(known, "/")
		}
	}
	for n := first; n <= len(parts) && n < first+maxRefParts; n++ {
		ref = strings.Join(parts[:n], "/")
		if rev, found, err := r.lookUp(ctx, ref); found || err != nil {
			return ref, strings.Join(parts[n:], "/"), rev, err
		}
	}
	return "", "", revision{}, &deployment.Failure{
		Cause: fmt.Sprintf("%s has no branch, tag or commit that %.255q begins with", r.GetFullName(), tree),
		Next:  "deploy " + r.GetFullName() + " with --ref and --dir",
	}
}

// lookUp tries a name as a branch, a tag and a hash, in that order. Asking for
// each kind by itself tells which it is without another call.
func (r repository) lookUp(ctx context.Context, name string) (rev revision, found bool, err error) {
	for _, candidate := range candidates(name, r.GetDefaultBranch()) {
		var commit github.RepositoryCommit
		// The page size is of the commit's diffs, which are of no use here.
		_, err := get(ctx, r.contents, r.path("commits", strings.TrimPrefix(candidate, "refs/"))+"?per_page=1", &commit)
		switch code := status(err); {
		case code == http.StatusNotFound, code == http.StatusUnprocessableEntity:
			continue
		case code == http.StatusConflict:
			return rev, false, &deployment.Failure{Cause: r.GetFullName() + " has no commits", Next: "push the server's code, then deploy again"}
		case err != nil:
			return rev, false, err
		}
		if isBranchOrTag(candidate) {
			rev.ref = candidate
		}
		subject, _, _ := strings.Cut(commit.GetCommit().GetMessage(), "\n")
		rev.commit = deployment.Commit{
			SHA:     commit.GetSHA(),
			Time:    commit.GetCommit().GetCommitter().GetDate().Time,
			Message: fmt.Sprintf("%.*s", maxMessage, strings.TrimSpace(subject)),
		}
		return rev, true, nil
	}
	return rev, false, nil
}

// candidates lists the refs and the hash that a name may stand for, in the order that they are tried.
func candidates(name, defaultBranch string) []string {
	switch {
	case name == "" || name == "HEAD":
		return []string{"refs/heads/" + defaultBranch}
	case len(name) > maxRef || notRef.MatchString(name):
		return nil
	case strings.HasPrefix(name, "refs/"), hash.MatchString(name) && len(name) == 40:
		return []string{name}
	case hash.MatchString(name):
		return []string{"refs/heads/" + name, "refs/tags/" + name, name}
	}
	return []string{"refs/heads/" + name, "refs/tags/" + name}
}

func isBranchOrTag(ref string) bool {
	return strings.HasPrefix(ref, "refs/heads/") || strings.HasPrefix(ref, "refs/tags/")
}
