//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestDownloadFailures(t *testing.T) {
	t.Parallel()
	shared.deployFails(t, []string{"acme/" + unique()}, "fetching", "does not exist")

	private := push(t, fixture(), githubtest.Options{Private: true})
	shared.deployFails(t, []string{private.source}, "fetching", "App is not installed")

	repo := push(t, fixture(), githubtest.Options{})
	shared.deployFails(t, []string{repo.source, "--ref", "no-such-branch"}, "fetching", "no-such-branch")

	cut := push(t, fixture(), githubtest.Options{})
	cut.spoil(t, githubtest.Fault{Download: true, Cut: true})
	shared.deployFails(t, []string{cut.source}, "fetching", "cut off")
}

func TestARateLimitSaysWhenItEnds(t *testing.T) {
	t.Parallel()
	repo, reset := push(t, fixture(), githubtest.Options{}), time.Now().Add(time.Hour)
	repo.spoil(t, githubtest.RateLimit(http.StatusForbidden, reset))
	up(t).deployFails(t, []string{repo.source}, "fetching", "rate limit", reset.UTC().Format("15:04"), "gh auth token")
}

func TestAStalledDownloadTimesOutAndLeavesNoWorkspace(t *testing.T) {
	t.Parallel()
	p, repo := up(t, "--download-timeout=1s"), push(t, fixture(), githubtest.Options{})
	repo.spoil(t, githubtest.Fault{Download: true, Stall: true})
	p.deployFails(t, []string{repo.source}, "fetching", "timed out after 1s")
	equal(t, p.mounted("deployments"), 0)
}

func tarball(t *testing.T, headers ...tar.Header) []byte {
	var b bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	w := tar.NewWriter(compressed)
	for _, h := range headers {
		check(t, w.WriteHeader(&h))
		_, err := w.Write(make([]byte, h.Size))
		check(t, err)
	}
	check(t, w.Close())
	check(t, compressed.Close())
	return b.Bytes()
}

func TestBadArchivesAreRefused(t *testing.T) {
	t.Parallel()
	p, outside := up(t, "--source-size=4MiB"), t.TempDir()
	var many []tar.Header
	for i := range 5000 {
		many = append(many, tar.Header{Name: "top/" + strconv.Itoa(i)})
	}
	for name, c := range map[string]struct {
		entries []tar.Header
		want    []string
	}{
		"dot dot":  {[]tar.Header{{Name: "top/../../../../../../../.." + outside + "/x"}}, []string{"unsafe archive", ".."}},
		"absolute": {[]tar.Header{{Name: outside + "/x"}}, []string{"unsafe archive", "absolute"}},
		"link out": {[]tar.Header{{Name: "top/out", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "top/out/x"}}, []string{"unsafe archive", "link"}},
		"device":   {[]tar.Header{{Name: "top/null", Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3}}, []string{"unsafe archive", "device"}},
		"bomb":     {[]tar.Header{{Name: "top/big/a", Size: 3 << 20}, {Name: "top/big/b", Size: 3 << 20}}, []string{"over quota", "4.0 MiB", "largest so far: big"}},
		"many":     {many, []string{"over quota", "files"}},
	} {
		t.Run(name, func(t *testing.T) {
			repo := push(t, fixture(), githubtest.Options{})
			repo.spoil(t, githubtest.Fault{Download: true, Body: tarball(t, c.entries...)})
			p.deployFails(t, []string{repo.source}, "fetching", c.want...)
		})
	}
	written, err := os.ReadDir(outside)
	check(t, err)
	equal(t, len(written), 0)
}

func TestAScriptThatFailsTheCheckNeverRuns(t *testing.T) {
	t.Parallel()
	contains(t, shared.fail(t, "deploy", folder(t, building("printenv"))), "failed while fetching", "`printenv`\nNext: remove that")
}

func TestAFailedInstallShowsItsOutput(t *testing.T) {
	t.Parallel()
	source := folder(t, files{"requirements.txt": "not a requirement", "main.py": ""})
	shared.deployFails(t, []string{source}, "installing", "not a requirement", "slipway workspace")
}

func TestAFailedBuildKeepsItsOutputAndWorkspaceAndTheLiveRelease(t *testing.T) {
	t.Parallel()
	repo := push(t, fixture(), githubtest.Options{})
	good := shared.deploy(t, repo.source)
	s := shared.connect(t, repo.name)
	boot := s.call("boot")

	repo.commit(t, "main", building("echo half > made; echo no such type >&2; exit 3"))
	failed := shared.deployFails(t, []string{repo.source}, "building", "exited with code 3", "no such type")
	equal(t, failed.Commit, good.Commit)
	equal(t, s.call("boot"), boot)
	contains(t, shared.run(t, "logs", repo.name, "--build"), "no such type")
	contains(t, shared.run(t, "status", repo.name), "slipway workspace "+repo.name)

	dir := t.TempDir()
	shared.run(t, "workspace", repo.name, dir)
	made, err := os.ReadFile(filepath.Join(dir, "made"))
	check(t, err)
	equal(t, string(made), "half\n")
}

func TestNoEntryListsEveryPathTried(t *testing.T) {
	t.Parallel()
	source := folder(t, files{"package.json": `{"main": "out/main.js", "scripts": {"build": "touch other.js"}}`})
	shared.deployFails(t, []string{source}, "building", "no entry point", "out/main.js, dist/index.js, index.js, build/index.js, server.js")
}

func TestALinkThatABuildPlantsIsNotFollowedOut(t *testing.T) {
	t.Parallel()
	outside := folder(t, fixture())
	shared.deployFails(t, []string{folder(t, building("ln -sf "+outside+"/index.js index.js"))}, "building", "no entry point")
}

func TestAnExitBeforeTheHandshakeShowsStderr(t *testing.T) {
	t.Parallel()
	source := folder(t, fixture(files{"index.js": `console.error("set WEATHER_KEY first"); process.exit(7)`}))
	shared.deployFails(t, []string{source}, "starting", "set WEATHER_KEY first", "7")
}

// reachesLimit also checks that the failure leaves nothing mounted.
func (p *process) reachesLimit(t *testing.T, source files, phase string, words ...string) {
	t.Helper()
	p.deployFails(t, []string{folder(t, source)}, phase, words...)
	eventually(t, "nothing is mounted", func() bool { return p.mounted("builds")+p.mounted("deployments") == 0 })
}

func TestEachLimitOfSizeIsNamedWhenReached(t *testing.T) {
	t.Parallel()
	p := up(t, "--workspace-size=8MiB", "--release-size=1MiB", "--build-memory=100MiB", "--memory=110MiB")
	p.reachesLimit(t, building("mkdir big; head -c 9000000 /dev/zero > big/x; sleep 600"), "building", "over quota", "8.0 MiB", "largest: big")
	p.reachesLimit(t, building("mkdir big; head -c 2097152 /dev/zero > big/x"), "building", "over quota", "2.0 MiB", "largest: big")

	t.Run("memory", func(t *testing.T) {
		p.needCgroups(t)
		const hog = `for (a = []; a.length < 40;) a.push(Buffer.alloc(1e7, 1))`
		p.reachesLimit(t, building("node -e '"+hog+"'"), "building", "out of memory", "100 MiB")
		p.reachesLimit(t, fixture(files{"index.js": hog}), "starting", "out of memory", "110 MiB")
	})
}

func TestEachLimitOfTimeIsNamedWhenReached(t *testing.T) {
	t.Parallel()
	p := up(t, "--build-timeout=300ms", "--handshake-timeout=1s")
	p.reachesLimit(t, building("sleep 600"), "building", "timed out after 300ms")
	p.reachesLimit(t, fixture(files{"index.js": "setInterval(() => {}, 1000)"}), "starting", "1s")
}
