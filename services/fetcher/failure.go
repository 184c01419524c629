package fetcher

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

const passToken = "start slipway with a token: SLIPWAY_GITHUB_TOKEN=$(gh auth token) slipway up"

// explain gives an error of GitHub's API, or of the way there, its cause and next step.
func (c *client) explain(err error, source deployment.Source) *deployment.Failure {
	if known, ok := errors.AsType[*deployment.Failure](err); ok {
		return known
	}
	// go-github refuses by itself once a reply has said that no call is left.
	if spent, ok := errors.AsType[*github.RateLimitError](err); ok {
		return c.rateLimited(spent.Rate.Reset.Time)
	}
	name := path.Join(source.Owner, source.Repo)
	r, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return &deployment.Failure{
			Cause:   fmt.Sprintf("no usable answer from GitHub at %s: %s", c.api.base.Host, withoutURL(err)),
			Next:    "check this host's network, HTTPS_PROXY, SLIPWAY_CA_FILE and SLIPWAY_GITHUB_API_URL, then deploy again",
			Passing: true,
		}
	case !r.reset.IsZero():
		return c.rateLimited(r.reset)
	case r.status == http.StatusNotFound:
		return c.notFound(name)
	case r.status == http.StatusUnauthorized && c.Token != "":
		return &deployment.Failure{Cause: fmt.Sprintf("GitHub refused SLIPWAY_GITHUB_TOKEN (%s), which may have expired", r), Next: passToken}
	case r.status == http.StatusUnauthorized:
		return &deployment.Failure{Cause: fmt.Sprintf("this GitHub answers only those who sign in (%s)", r), Next: passToken}
	case r.status >= http.StatusInternalServerError:
		return &deployment.Failure{Cause: fmt.Sprintf("GitHub failed %d times in a row (%s)", retries+1, r), Next: "deploy again when it has recovered", Passing: true}
	}
	return &deployment.Failure{
		Cause: fmt.Sprintf("GitHub refused access to %s (%s)", name, r),
		Next:  "let the App or the token read the repository's contents, then deploy again",
		// GitHub also answers so in an outage. If access is lost for good, the head is held and no push is tried.
		Passing: r.status == http.StatusForbidden,
	}
}

// withoutURL drops the URL that net/http puts in its errors, which may be a secret.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// notFound covers both cases, since GitHub does not tell a private repository from a missing one.
func (c *client) notFound(name string) *deployment.Failure {
	missing := "the repository " + name + " does not exist, or it is private and "
	switch {
	case !c.covers(name):
		return c.confined.unlinked(name)
	case c.AppID != 0:
		return &deployment.Failure{Cause: missing + "the GitHub App is not installed on it", Next: "check the name, install the App on it, or " + passToken}
	case c.Token != "":
		return &deployment.Failure{Cause: missing + "SLIPWAY_GITHUB_TOKEN cannot read it", Next: "check the name, give that token access, or " + passToken}
	}
	return &deployment.Failure{Cause: missing + "slipway has no GitHub credentials", Next: "check the name, or " + passToken}
}

func (c *client) rateLimited(reset time.Time) *deployment.Failure {
	failure := &deployment.Failure{
		Cause:   fmt.Sprintf("GitHub's rate limit is used up until %s (in %s)", reset.UTC().Format("15:04:05 UTC"), max(0, time.Until(reset).Round(time.Second))),
		Next:    "deploy again then",
		Passing: true,
	}
	if c.Token == "" {
		failure.Next += ", or for a higher limit " + passToken
	}
	return failure
}

// lost says why a repository that was followed cannot be read.
func (c *client) lost(err error, name string) string {
	if status(err) == http.StatusNotFound && c.covers(name) {
		return name + " was deleted, or slipway may no longer read it; install the GitHub App on it, or give SLIPWAY_GITHUB_TOKEN access"
	}
	owner, repo := path.Split(name)
	return c.explain(err, deployment.Source{Owner: owner, Repo: repo}).Error()
}

// appError explains a refusal of the App itself. Other errors pass as they are.
func appError(err error) error {
	if r, ok := errors.AsType[*refusal](err); ok && denied(r) {
		return &deployment.Failure{
			Cause:   fmt.Sprintf("GitHub refused the App (%s)", r),
			Next:    "check SLIPWAY_GITHUB_APP_ID, SLIPWAY_GITHUB_APP_KEY_FILE and this host's clock, and that the App may read contents",
			Passing: r.status == http.StatusForbidden,
		}
	}
	return err
}

// isLasting is denied, for an error that may have been explained already.
func isLasting(err error) bool {
	_, explained := errors.AsType[*deployment.Failure](err)
	return explained || denied(err)
}

func isPassing(err error) bool {
	failure, explained := errors.AsType[*deployment.Failure](err)
	return explained && failure.Passing
}

// explain gives a refused archive its cause and next step. Other errors pass as they are.
func (w workspace) explain(err error, kind deployment.Kind) error {
	shrink := "remove large files from the repository, or mark them export-ignore in .gitattributes"
	again := "the download from GitHub went wrong, so deploy again"
	if kind == deployment.Upload {
		shrink = "leave large files out, as a folder's .gitignore does"
		again = "make the .tar.gz or .zip again, or deploy the folder itself"
	}
	if errors.Is(err, syscall.ENOSPC) && w.full() {
		// A tmpfs gives each file whole pages, so it can fill before the sum of the sizes does.
		err = fmt.Errorf("%w: the files fill the %s that they may take", archive.ErrTooLarge, humanize.IBytes(uint64(w.quota)))
	}
	switch {
	case errors.Is(err, archive.ErrTooLarge):
		return &deployment.Failure{Cause: "the source is " + err.Error() + largest(w.root.FS(), kind), Next: shrink}
	case errors.Is(err, archive.ErrUnsafe):
		return &deployment.Failure{Cause: err.Error(), Next: "remove that entry from the source, then deploy again"}
	case errors.Is(err, archive.ErrTruncated), errors.Is(err, archive.ErrCorrupt):
		return &deployment.Failure{Cause: err.Error(), Next: again, Passing: kind == deployment.GitHub}
	}
	return err
}

// largest names the biggest folders of what was extracted before the quota ran out.
func largest(tree fs.FS, kind deployment.Kind) string {
	top, _ := fs.ReadDir(tree, ".")
	if kind == deployment.Upload && len(top) == 1 && top[0].IsDir() {
		if within, err := fs.Sub(tree, top[0].Name()); err == nil {
			tree = within
		}
	}
	if folders := sandbox.Largest(tree, 3); folders != "" {
		return " (largest so far: " + folders + ")"
	}
	return ""
}

// shorten makes others' text one line of so many characters. GitHub's statuses take none past U+FFFF.
func shorten(text string, width int) string {
	line := []rune(strings.Map(func(r rune) rune {
		if r > 0xFFFF || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text))
	if len(line) > width {
		line = append(line[:width-1], '…')
	}
	return string(line)
}
