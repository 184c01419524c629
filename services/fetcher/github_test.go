package fetcher_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func TestAPublicRepositoryTakesThreeCallsAndNoCredentials(t *testing.T) {
	r := newRig(t)
	repo := r.create(githubtest.Options{DefaultBranch: "trunk"})
	sha := must(repo.Commit("trunk", "Say more\n\nAnd why.", server("", "second")))

	d := r.fetches(tools(""))
	if d.Commit.SHA != sha || d.Commit.Message != "Say more" || time.Since(d.Commit.Time).Abs() > time.Minute {
		t.Errorf("the commit is %+v, want %s", d.Commit, sha)
	}
	if want := (deployment.Origin{ID: repo.ID, FullName: "acme/tools", Ref: "refs/heads/trunk"}); d.Origin != want || d.Source != tools("") {
		t.Errorf("the origin is %+v and the source %+v", d.Origin, d.Source)
	}
	if got := string(must(r.snapshot(d).ReadFile("index.js"))); got != "second" || d.Plan.Runtime != "node" {
		t.Errorf("the snapshot holds %q, planned for %s", got, d.Plan.Runtime)
	}
	if r.github.Count("") != 3 {
		t.Errorf("the calls were %+v, want three", r.github.Requests())
	}
	contains(t, r.logged(), "operation=github_deployment_started", "operation=github_deployment_extracted", "commit="+sha)
}

func TestRefsResolve(t *testing.T) {
	r := newRig(t)
	repo := r.create(githubtest.Options{})
	first := must(repo.Head("main"))
	odd := must(repo.Commit("fix/#1-100%é", "Odd", server("", "odd")))
	hex := must(repo.Commit("decade1", "Looks like a hash", server("", "hex")))
	check(repo.Tag("v1", "main"))
	check(repo.Tag("decade1", "main"))
	for _, c := range []struct{ ref, sha, origin string }{
		{"HEAD", first, "refs/heads/main"},
		{"fix/#1-100%é", odd, "refs/heads/fix/#1-100%é"},
		{"v1", first, "refs/tags/v1"},
		{"decade1", hex, "refs/heads/decade1"},
		{"refs/tags/decade1", first, "refs/tags/decade1"},
		{odd, odd, ""},
		{odd[:7], odd, ""},
	} {
		if d := r.fetches(tools(c.ref)); d.Commit.SHA != c.sha || d.Origin.Ref != c.origin {
			t.Errorf("%s is %s by %q, want %s by %q", c.ref, d.Commit.SHA, d.Origin.Ref, c.sha, c.origin)
		}
	}
}

func TestABrowsersURLIsSplitIntoRefAndFolder(t *testing.T) {
	r := newRig(t)
	repo := must(r.github.Create("acme/tools", server("src/a/", "default"), githubtest.Options{DefaultBranch: "release/2"}))
	sha := must(repo.Commit("feature/src/x", "Change", server("src/a/", "feature")))
	must(repo.Commit("root", "Move", server("", "root")))
	check(repo.Tag("v1", sha))
	for _, c := range []struct {
		given             deployment.Source
		ref, dir, version string
		calls             int
	}{
		{deployment.Source{Tree: "release/2/src/a"}, "release/2", "src/a", "default", 3},
		{deployment.Source{Tree: "feature/src/x/src/a/"}, "feature/src/x", "src/a", "feature", 7},
		{deployment.Source{Tree: "refs/tags/v1/src/a"}, "refs/tags/v1", "src/a", "feature", 3},
		{deployment.Source{Tree: "v1/src/a"}, "v1", "src/a", "feature", 4},
		{deployment.Source{Tree: sha + "/src/a"}, sha, "src/a", "feature", 3},
		{deployment.Source{Tree: "root"}, "root", "", "root", 3},
		{deployment.Source{Tree: "release/2/src/a", Ref: sha}, sha, "src/a", "feature", 4},
		{deployment.Source{Tree: "release/2/src", Dir: "src/a"}, "release/2", "src/a", "default", 3},
	} {
		source, want, before := tools(c.given.Ref), tools(c.ref), r.github.Count("")
		source.Tree, source.Dir, want.Dir = c.given.Tree, c.given.Dir, c.dir
		d := r.fetches(source)
		version := string(must(r.snapshot(d).ReadFile(d.Plan.Entries[0].File)))
		if calls := r.github.Count("") - before; d.Source != want || version != c.version || calls != c.calls {
			t.Errorf("%+v became %+v with the code %q in %d calls, want %+v", c.given, d.Source, version, calls, c)
		}
	}
}

func TestTheAppsTokenIsNarrowAndKeptAndNeverSentWithTheDownload(t *testing.T) {
	r := newRig(t, withApp, withToken)
	must(r.github.Create("acme/other", nil, githubtest.Options{Private: true, Installed: true}))
	repo := r.create(githubtest.Options{Private: true, Installed: true})
	r.fetches(tools(""))
	if d := r.fetches(tools("")); d.Origin.Installation == 0 || !d.Origin.Writable {
		t.Errorf("the origin is %+v, want an installation", d.Origin)
	}
	grants := r.github.Grants()
	if len(grants) != 1 || !slices.Equal(grants[0].Repositories, []int64{repo.ID}) ||
		!maps.Equal(grants[0].Permissions, map[string]string{"contents": "read", "metadata": "read"}) {
		t.Errorf("the tokens are %+v, want one that reads repository %d", grants, repo.ID)
	}
	for _, request := range r.github.Requests() {
		if request.Download && request.Authorization != "" || strings.Contains(request.Authorization, r.github.Token) {
			t.Errorf("the wrong credential was sent: %+v", request)
		}
	}
	if r.github.Count("/installation") != 2 { // finding it, and its token
		t.Errorf("the calls were %+v", r.github.Requests())
	}
}

func TestARevokedTokenIsReplacedAndARemovedAppIsNamed(t *testing.T) {
	r := newRig(t, withApp)
	repo := r.create(githubtest.Options{Private: true, Installed: true})
	r.fetches(tools(""))
	r.github.RevokeTokens()
	r.fetches(tools(""))
	repo.SetInstalled(false)
	r.fails(tools(""), "acme/tools", "App is not installed", "gh auth token")
}

func TestAnAppThatIsNotInstalledBlocksNothing(t *testing.T) {
	r := newRig(t, withApp)
	r.create(githubtest.Options{})
	if d := r.fetches(tools("")); d.Origin.Installation != 0 || d.Origin.Writable {
		t.Errorf("without credentials the origin is %+v", d.Origin)
	}

	r = newRig(t, withApp, withToken)
	r.create(githubtest.Options{Private: true})
	if d := r.fetches(tools("")); d.Origin.Installation != 0 || !d.Origin.Writable {
		t.Errorf("with the owner's token the origin is %+v", d.Origin)
	}
	must(r.github.Create("stranger/tools", server("", ""), githubtest.Options{Foreign: true}))
	if d := r.fetches(deployment.Source{Kind: deployment.GitHub, Owner: "stranger", Repo: "tools"}); d.Origin.Writable {
		t.Error("a stranger's repository counts as writable")
	}
}

func TestARenamedRepositoryIsFollowed(t *testing.T) {
	for _, credential := range []option{withApp, withToken} {
		r := newRig(t, credential)
		repo := r.create(githubtest.Options{Private: true, Installed: true})
		repo.Rename("acme/renamed")
		if d := r.fetches(tools("")); d.Origin.ID != repo.ID || d.Origin.FullName != "acme/renamed" {
			t.Errorf("the origin is %+v", d.Origin)
		}
	}
}

func TestBadSettingsAreRefusedAtTheStart(t *testing.T) {
	for setting, g := range map[string]fetcher.GitHub{
		"SLIPWAY_GITHUB_API_URL":      {APIURL: "github.example.com"},
		"SLIPWAY_GITHUB_APP_ID":       {AppKey: []byte("key")},
		"SLIPWAY_GITHUB_APP_KEY_FILE": {AppID: 1, AppKey: []byte("not a key")},
	} {
		if _, err := fetcher.New(fetcher.Config{GitHub: g}); err == nil || !strings.Contains(err.Error(), setting) {
			t.Errorf("got %v, want an error that names %s", err, setting)
		}
	}
}
