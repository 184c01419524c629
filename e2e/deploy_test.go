//go:build linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestAFolderIsDeployedWithoutItsDotEnv(t *testing.T) {
	t.Parallel()
	dir := folder(t, fixture(files{".env": "KEY=private", "kept.txt": "kept"}))
	contains(t, shared.run(t, "deploy", dir), "Left out", ".env", "fetching", "starting", "is live at "+shared.URL)
	s := shared.connect(t, filepath.Base(dir))
	equal(t, s.call("read", "path", "kept.txt"), "kept")
	contains(t, s.refused("read", "path", ".env"), "ENOENT")
}

func TestAnArchiveIsDeployed(t *testing.T) {
	t.Parallel()
	dir := folder(t, fixture())
	check(t, exec.Command("tar", "-czf", dir+".tar.gz", "-C", filepath.Dir(dir), filepath.Base(dir)).Run())
	shared.connect(t, shared.deploy(t, dir+".tar.gz").Name).greets()
}

func TestTheDefaultBranchIsTheRepositorysOwnAndARefOverridesIt(t *testing.T) {
	t.Parallel()
	repo := push(t, fixture(files{"which": "trunk"}), githubtest.Options{DefaultBranch: "trunk"})
	next := repo.commit(t, "next", files{"which": "next"})
	shared.deploy(t, repo.source)
	s := shared.connect(t, repo.name)
	equal(t, s.call("read", "path", "which"), "trunk")

	equal(t, shared.deploy(t, repo.source, "--ref", "next").Commit, next)
	equal(t, s.call("read", "path", "which"), "next")
}

func TestDeployingAgainKeepsTheSettingsNotGiven(t *testing.T) {
	t.Parallel()
	repo := push(t, fixture(), githubtest.Options{})
	shared.deploy(t, repo.source, "--env", "A=first", "--env", "B=first", "--", "--read-only", "two words")
	shared.deploy(t, repo.source, "--env", "B=second")
	s := shared.connect(t, repo.name)
	equal(t, s.call("env", "name", "A"), "first")
	equal(t, s.call("env", "name", "B"), "second")
	equal(t, s.call("args"), "--read-only two words")
}

func TestAnotherSourceTakesANameOnlyWithReplace(t *testing.T) {
	t.Parallel()
	name := shared.deploy(t, push(t, fixture(), githubtest.Options{}).source).Name
	other := push(t, fixture(files{"other": "yes"}), githubtest.Options{})
	contains(t, shared.fail(t, "deploy", other.source, "--name", name), "--replace")
	shared.deploy(t, other.source, "--name", name, "--replace")
	equal(t, shared.connect(t, name).call("read", "path", "other"), "yes")
}

func TestTheAppsTokenReadsOnlyTheOneRepository(t *testing.T) {
	t.Parallel()
	repo := push(t, fixture(), githubtest.Options{Private: true, Installed: true})
	shared.connect(t, shared.deploy(t, repo.source).Name).greets()
	if !slices.ContainsFunc(github.Grants(), func(g githubtest.Grant) bool {
		return slices.Equal(g.Repositories, []int64{repo.ID}) && g.Permissions["contents"] == "read"
	}) {
		t.Errorf("no token was narrowed to repository %d: %+v", repo.ID, github.Grants())
	}
}

func TestAPersonalTokenReadsAPrivateRepository(t *testing.T) {
	t.Parallel()
	p := up(t, "SLIPWAY_GITHUB_TOKEN="+github.Token, "LOG_LEVEL=debug")
	p.connect(t, p.deploy(t, push(t, fixture(), githubtest.Options{Private: true}).source).Name).greets()
	lacks(t, p.log(), github.Token)
}

func TestWithNoCredentialsOnlyPublicRepositoriesDeploy(t *testing.T) {
	t.Parallel()
	p := up(t)
	p.connect(t, p.deploy(t, push(t, fixture(), githubtest.Options{Foreign: true}).source).Name).greets()
	p.deployFails(t, []string{push(t, fixture(), githubtest.Options{Private: true}).source}, "fetching", "private", "gh auth token")
}

func TestPlanNeedsNoPlatformAndObeysSlipwayToml(t *testing.T) {
	t.Parallel()
	repo := push(t, files{"package.json": "{}", "odd/place.js": serverJS, "slipway.toml": `start = "node odd/place.js --stdio"`}, githubtest.Options{})
	r := slipway(t, []string{"SLIPWAY_GITHUB_API_URL=" + github.URL, "SLIPWAY_DATA=" + t.TempDir()}, "plan", repo.source)
	equal(t, r.code, 0)
	contains(t, r.stdout, "node", "odd/place.js", "slipway.toml")
	equal(t, shared.connect(t, shared.deploy(t, repo.source).Name).call("args"), "--stdio")
}

func TestABuildGetsNothingOfTheUsersOrTheHosts(t *testing.T) {
	t.Parallel()
	source := building("node build.js")
	source["build.js"] = `require("fs").writeFileSync("seen", JSON.stringify(process.env)); console.log("made the file")`
	name := shared.deploy(t, folder(t, source), "--env", "USERS_KEY=of the user").Name
	seen := shared.connect(t, name).call("read", "path", "seen")
	contains(t, seen, `"CI":"true"`, `"HOME":"/build"`, `"NODE_ENV":"production"`)
	lacks(t, seen, "USERS_KEY", "SLIPWAY_")
	contains(t, shared.run(t, "logs", name, "--build"), "made the file")
}
