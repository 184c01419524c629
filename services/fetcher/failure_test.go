package fetcher_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func TestWhatIsNotThereIsNamed(t *testing.T) {
	r := newRig(t)
	r.fails(tools(""), "acme/tools does not exist, or it is private", "SLIPWAY_GITHUB_TOKEN=$(gh auth token)")
	repo := must(r.github.Create("acme/tools", nil, githubtest.Options{}))
	r.fails(tools(""), "has no commits")
	must(repo.Commit("main", "First", server("", "")))
	r.fails(tools("master"), `no branch, tag or commit "master"`, "default branch is main")
	r.fails(deployment.Source{Kind: deployment.GitHub, Owner: "acme", Repo: "tools", Tree: "gone/src"}, `"gone/src"`, "--ref and --dir")
	r.fails(deployment.Source{Kind: deployment.Upload, Upload: "expired"}, "upload is no longer stored")
}

func TestNamesAndRefsCannotSteerARequest(t *testing.T) {
	r := newRig(t)
	r.create(githubtest.Options{})
	for _, name := range []string{"..", "tools/commits", "tools?x=", ""} {
		r.fails(deployment.Source{Kind: deployment.GitHub, Owner: "acme", Repo: name}, "cannot be the name")
	}
	for _, ref := range []string{"../../../other", "main~0", "main?x", "a\nb", strings.Repeat("a", 1000)} {
		r.fails(tools(ref), "no branch, tag or commit")
	}
	if r.github.Count("") != r.github.Count("/repos/acme/tools") || r.github.Count("/repos/acme/tools/") != 0 {
		t.Errorf("the calls were %+v, want only those for the repository", r.github.Requests())
	}
}

func TestRefusedCredentialsAreNamed(t *testing.T) {
	r := newRig(t, func(c *fetcher.Config, _ *githubtest.Server) { c.GitHub.Token = "expired" })
	r.fails(tools(""), "refused SLIPWAY_GITHUB_TOKEN (401 Bad credentials)")

	r = newRig(t, withApp, func(c *fetcher.Config, _ *githubtest.Server) { c.GitHub.AppID++ })
	r.fails(tools(""), "refused the App (401", "SLIPWAY_GITHUB_APP_ID")

	r = newRig(t, withToken)
	r.create(githubtest.Options{Private: true, Foreign: true})
	r.fails(tools(""), "SLIPWAY_GITHUB_TOKEN cannot read it")
	r.github.Inject(githubtest.Fault{Status: 403, Message: "Resource protected by organization SAML enforcement"})
	r.fails(tools(""), "refused access to acme/tools", "SAML")
}

func TestARateLimitSaysWhenItEndsWhereverItStrikes(t *testing.T) {
	r := newRig(t, withApp)
	r.create(githubtest.Options{Installed: true})
	reset := time.Now().Add(20 * time.Minute)
	for _, path := range []string{"/installation", "/access_tokens", "/commits/", "/tarball/", "/legacy.tar.gz/"} {
		for _, status := range []int{403, 429} {
			fault := githubtest.RateLimit(status, reset)
			fault.Path, fault.Download, fault.Times = path, path == "/legacy.tar.gz/", 1
			r.github.Inject(fault)
			r.fails(tools(""), "rate limit", reset.UTC().Format("15:04:05 UTC"), "gh auth token")
		}
	}
	r.github.Inject(githubtest.Fault{Status: 403, Header: http.Header{"Retry-After": {"630"}}, Times: 1})
	r.fails(tools(""), "rate limit", "in 10m")
	r.github.Inject(githubtest.Fault{Status: 403, Message: "You have exceeded a secondary rate limit.", Times: 1})
	r.fails(tools(""), "rate limit is used up")
}

func TestPassingErrorsAreRetriedAndLastingOnesAreNot(t *testing.T) {
	r := newRig(t, withApp)
	must(r.github.Create("acme/other", nil, githubtest.Options{Installed: true}))
	r.create(githubtest.Options{Private: true, Installed: true})
	r.github.Inject(githubtest.Fault{Path: "/access_tokens", Status: 502, Times: 1})
	r.github.Inject(githubtest.Fault{Download: true, Status: 503, Times: 1})
	r.fetches(tools(""))
	if grants := r.github.Grants(); len(grants[0].Repositories) != 1 {
		t.Errorf("the retry lost the token's scope: %+v", grants)
	}
	r.github.Inject(githubtest.Fault{Download: true, Status: 500})
	r.fails(tools(""), "failed 3 times in a row (500")
}

func TestABrokenDownloadIsNamedWithoutItsLink(t *testing.T) {
	r := newRig(t)
	r.create(githubtest.Options{})
	closed := httptest.NewServer(nil)
	closed.Close()
	for phrase, fault := range map[string]githubtest.Fault{
		"cut off":                {Download: true, Cut: true},
		"not a readable archive": {Download: true, Body: []byte("<html>Sign in to the proxy</html>")},
		"refused the link":       {Download: true, Status: 404},
		"no usable answer":       {Path: "/tarball/", Status: 302, Header: http.Header{"Location": {closed.URL + "/?token=secret"}}},
	} {
		remove := r.github.Inject(fault)
		r.fails(tools(""), phrase)
		remove()
	}
}

func TestAStalledDownloadTimesOut(t *testing.T) {
	r := newRig(t, func(c *fetcher.Config, _ *githubtest.Server) { c.Timeout = 500 * time.Millisecond })
	r.create(githubtest.Options{})
	r.github.Inject(githubtest.Fault{Download: true, Stall: true})
	r.fails(tools(""), "timed out after 500ms")
}

func TestATokenDoesNotFollowARedirectToAnotherOrigin(t *testing.T) {
	r := newRig(t, withToken)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		t.Errorf("the other origin got a request with %q", req.Header.Get("Authorization"))
	}))
	defer other.Close()
	r.github.Inject(githubtest.Fault{Status: 301, Header: http.Header{"Location": {other.URL}}})
	r.fails(tools(""), "redirects to "+other.URL)
}

func TestOverQuotaNamesTheSizeAndTheLargestFolders(t *testing.T) {
	r := newRig(t, func(c *fetcher.Config, _ *githubtest.Server) { c.Quota = 1 << 20 })
	repo := r.create(githubtest.Options{})
	half := strings.Repeat("x", 600<<10)
	must(repo.Commit("large", "Add data", map[string]string{"assets/a": half, "models/b": half}))
	r.fails(tools("large"), "over quota", `"models/b" (600 KiB)`, "limit is 1.0 MiB", "assets 600 KiB", "export-ignore")

	many, padded := map[string]string{}, map[string]string{}
	for i := range 300 {
		many[fmt.Sprint("many/", i)] = ""
		padded[fmt.Sprint("pages/", i/2)] = half[:4097]
	}
	must(repo.Commit("many", "Add files", many))
	r.fails(tools("many"), "over quota")
	if !r.Sandbox.Isolated() {
		t.Skip("SKIPPED: only a tmpfs fills with pages before it fills with bytes")
	}
	must(repo.Commit("padded", "Add files", padded))
	r.fails(tools("padded"), "over quota", "fill the 1.0 MiB", "pages ")
}

func TestUnsafeSourcesAreRefused(t *testing.T) {
	r := newRig(t)
	repo := r.create(githubtest.Options{})
	must(repo.Commit("link", "Add a link", map[string]string{"up": "-> ../elsewhere"}))
	r.fails(tools("link"), `the link "up"`, "leads out")
	r.fails(r.upload(func(w io.Writer) error {
		_, err := io.WriteString(w, "just text")
		return err
	}), "neither a .tar.gz", "deploy the folder itself")

	must(repo.Commit("script", "Add a script", map[string]string{"package.json": `{"bin":"index.js","scripts":{"build":"printenv"}}`}))
	if d := r.do(deployment.Deployment{Source: tools("script")}); d.Error == nil || !strings.Contains(d.Error.Cause, "printenv") || d.Snapshot.Name != "" {
		t.Errorf("a script that dumps the environment ended with %v and the snapshot %q", d.Error, d.Snapshot.Name)
	}
}
