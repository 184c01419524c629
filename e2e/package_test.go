//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// shell runs a script that must succeed, in a folder, and returns its stdout.
func shell(t *testing.T, dir string, env []string, script string, args ...string) string {
	t.Helper()
	return output(t, append(env, "MAKEFLAGS="), "env", append([]string{"-C", dir, "sh", "-ec", script, "sh"}, args...)...)
}

// inBackground runs a script until the test ends, and returns once it has printed a text.
func inBackground(t *testing.T, dir string, env []string, script, text string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, environment(withQuickPip(append(env, "MAKEFLAGS="))...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	check(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		<-ended
	})
	for deadline := time.After(2 * patience); !strings.Contains(readText(t, log.Name()), text); { // it may have to compile
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		t.Fatalf("%s did not print %q:\n%s", script, text, readText(t, log.Name()))
	}
}

// servesOutsideTheCheckout starts a platform by a command, and deploys and calls a server with a program.
func servesOutsideTheCheckout(t *testing.T, command, program string, env ...string) {
	t.Helper()
	dir := folder(t, fixture())
	env = append(env, "SLIPWAY_LISTEN=127.0.0.1:0")
	inBackground(t, t.TempDir(), env, "exec "+command, "slipway is up")
	contains(t, shell(t, dir, env, `"$1" deploy . --name app; "$1" call app greet '{"name": "world"}'; "$1" dashboard`, program), "Hello, world!")
	parseEndpoint(t, shell(t, dir, env, `"$1" connect app`, program), "app").connect(t).greets()
}

func TestThePackageServesByItsOwnUnitAndSettings(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		t.Skip("SKIPPED: the .deb; install dpkg")
	}
	dist, root := t.TempDir(), t.TempDir()
	shell(t, "..", nil, `make package VERSION=1.2.3-rc.1 DIST="$1" TARGETS="$2"`, dist, "linux/"+runtime.GOARCH)
	contains(t, shell(t, dist, nil, `sha256sum -c SHA256SUMS; tar -tf *.tar.gz; dpkg-deb -f *.deb; dpkg-deb -R *.deb "$1"`, root),
		".deb: OK", ".tar.gz: OK", "/slipway\n", "/LICENSE\n", "/completions/_slipway\n", "Version: 1.2.3~rc.1\n", "Depends: bubblewrap (>= 0.8)")
	equal(t, strings.TrimSpace(readText(t, root+"/DEBIAN/conffiles")), "/etc/slipway/settings.env")
	contains(t, shell(t, root, nil, `usr/bin/slipway version; stat -c '%a %n' etc/slipway/* usr/sbin/*; cat usr/share/bash-completion/*/slipway
		for script in DEBIAN/p* usr/sbin/*; do sh -n "$script"; done`),
		"slipway v1.2.3-rc.1 ", "600 etc/slipway/settings.env", "755 usr/sbin/slipway-admin", "__start_slipway")

	unit := readText(t, root+"/usr/lib/systemd/system/slipway.service")
	contains(t, unit, "\nUser=slipway\n", "\nDelegate=yes\n")
	rooted := func(key string) string {
		return root + regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(unit)[1]
	}
	settings := regexp.MustCompile(`(?m)^\w+=.*`).FindAllString(strings.ReplaceAll(readText(t, rooted("EnvironmentFile")), "=/", "="+root+"/"), -1)
	servesOutsideTheCheckout(t, rooted("ExecStart"), root+"/usr/bin/slipway", append(settings, "XDG_DATA_HOME="+t.TempDir())...)
	contains(t, readText(t, root+"/var/lib/slipway/data/client.json"), "token")
}

func TestGoInstallFromACloneServes(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("..")
	check(t, err)
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		t.Skip("SKIPPED: go install from a clone; this copy is not in Git")
	}
	clone, bin := t.TempDir(), t.TempDir()
	// Go's cache is keyed by path. So the clone is mounted over the checkout, which also hides any file that Git lacks.
	shell(t, clone, []string{"GOBIN=" + bin, "CGO_ENABLED=0", "GOWORK=off"}, `git clone -q --depth 1 "file://$1" .
		bwrap --dev-bind / / --bind . "$1" --chdir "$1" go install ./cmd/slipway`, checkout)
	servesOutsideTheCheckout(t, bin+"/slipway up", bin+"/slipway", "XDG_DATA_HOME="+t.TempDir())
}

func TestTheREADMEsCommandsWork(t *testing.T) {
	t.Parallel()
	_, err := github.Create("owner/repo", fixture(), githubtest.Options{})
	check(t, err)
	first, _, _ := strings.Cut(readText(t, "../README.md"), "\n## Test\n")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(first, -1)
	equal(t, len(blocks), 2)
	env := []string{"XDG_DATA_HOME=" + t.TempDir(), "SLIPWAY_LISTEN=127.0.0.1:0", "SLIPWAY_GITHUB_API_URL=" + github.URL, "API_KEY=" + unique()}
	inBackground(t, "..", env, "exec "+blocks[0][1], "mcpServers")
	printed := shell(t, "..", env, blocks[1][1])
	contains(t, printed, "Hello, world!")
	configuration := regexp.MustCompile(`(?ms)^\{$.*?^\}$`).FindString(printed)
	parseEndpoint(t, configuration, "weather").connect(t).greets()
}

func TestShellsCompleteTheNamesOfServers(t *testing.T) {
	t.Parallel()
	name := shared.deploy(t, folder(t, fixture())).Name
	for _, line := range []string{"logs", "secret set", "connect", "audit --server"} {
		contains(t, shared.run(t, append(strings.Fields("__complete "+line), name[:len(name)-1])...), name+"\n")
	}
	for _, line := range []string{"logs " + name, "member rm", "logs --team nobody"} {
		lacks(t, shared.run(t, append(strings.Fields("__complete "+line), "")...), name)
	}
}
