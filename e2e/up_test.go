//go:build linux

package e2e

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestUpDeploysAndPrintsAConfigurationThatWorks(t *testing.T) {
	t.Parallel()
	dir := folder(t, fixture())
	p := upAlone(t, "--deploy="+dir)
	configuration, err := p.line()
	check(t, err)
	parseEndpoint(t, configuration, filepath.Base(dir)).connect(t).greets()

	contains(t, slipway(t, []string{"SLIPWAY_DATA=" + p.data}, "ls").stdout, filepath.Base(dir))
	for path, mode := range map[string]os.FileMode{p.data: 0o700, filepath.Join(p.data, "client.json"): 0o600} {
		info, err := os.Stat(path)
		check(t, err)
		equal(t, info.Mode().Perm(), mode)
	}
}

func TestAfterARestartServersAnswerWithNoRebuildAndNothingWasLeft(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*process) error{
		"SIGTERM": (*process).stop,
		"kill -9": func(p *process) error { p.kill(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, marker := upAlone(t), unique()
			repo := push(t, building("date +%N > built"), githubtest.Options{})
			p.deploy(t, repo.source, "--env", "KEY=sealed value", "--", marker)
			e := p.endpoint(t, repo.name)
			s := e.connect(t)
			s.call("remember", "text", "this")
			built, token, asked := s.call("read", "path", "built"), p.Token, github.Count(repo.name)
			if len(processesWith("cmdline", marker)) == 0 || len(processesWith("mountinfo", p.data)) == 0 {
				t.Fatal("cannot see the server's process and its mount")
			}

			check(t, end(p))
			eventually(t, "no process or mount is left", func() bool {
				return len(processesWith("cmdline", marker))+len(processesWith("cmdline", p.data))+len(processesWith("mountinfo", p.data)) == 0
			})

			check(t, p.start())
			s = e.connect(t)
			equal(t, s.call("read", "path", "built"), built)
			equal(t, s.call("env", "name", "KEY"), "sealed value")
			equal(t, s.call("recall"), "this")
			equal(t, github.Count(repo.name), asked)
			equal(t, p.Token, token)
		})
	}
}

func TestABuildThatWasKilledIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	p := upAlone(t)
	name := p.deploy(t, folder(t, building("echo began; sleep 2")), "--no-wait").Name
	eventually(t, "it is building", func() bool { return p.status(t, name).Deployment.State == "building" })
	p.kill()
	check(t, p.start())
	eventually(t, "it is live", func() bool { return p.status(t, name).Deployment.State == "live" })
	p.connect(t, name).greets()
}

// slowCall starts a call, and returns once the server has it.
func slowCall(t *testing.T, p platform, ms int) <-chan error {
	name := p.deploy(t, folder(t, fixture())).Name
	s, ended := p.connect(t, name), make(chan error, 1)
	go func() {
		_, err := s.try("slow", "ms", ms)
		ended <- err
	}()
	p.awaitLog(t, name, "slow call began")
	return ended
}

func TestStoppingLetsACallFinish(t *testing.T) {
	t.Parallel()
	p := upAlone(t)
	ended := slowCall(t, p.platform, 2000)
	check(t, p.stop())
	check(t, <-ended)
}

func TestASecondSignalCutsCallsOff(t *testing.T) {
	t.Parallel()
	p := upAlone(t, "--shutdown-timeout=1h", "--stop-timeout=200ms")
	ended := slowCall(t, p.platform, 3_600_000)
	check(t, p.cmd.Process.Signal(syscall.SIGINT))
	eventually(t, "it is stopping", func() bool { return strings.Contains(p.log(), "second signal") })
	check(t, p.stop())
	if <-ended == nil {
		t.Error("a call of an hour was answered")
	}
}

func TestStoppingDoesNotWaitForAFollowedLog(t *testing.T) {
	t.Parallel()
	p := upAlone(t)
	name := p.deploy(t, folder(t, fixture())).Name
	p.connect(t, name).call("log", "text", "a line")
	follower := exec.CommandContext(t.Context(), binary, "logs", name, "-f")
	follower.Env = environment(p.variables()...)
	var stderr strings.Builder
	follower.Stderr = &stderr
	stdout, err := follower.StdoutPipe()
	check(t, err)
	check(t, follower.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	contains(t, line, "a line")

	check(t, p.stop())
	lacks(t, p.log(), "cut off the calls")
	if follower.Wait() == nil {
		t.Error("logs -f exited 0, as if the log had ended")
	}
	contains(t, stderr.String(), "shutting down")
}

func TestUpAndLoginRefuseWhatTheyCannotDoSafely(t *testing.T) {
	t.Parallel()
	running := upAlone(t)
	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"data in use":   {[]string{"--data", running.data}, "another slipway is using"},
		"port in use":   {[]string{"--listen", strings.TrimPrefix(running.URL, "http://")}, "choose another address with --listen"},
		"exposed":       {[]string{"--no-sandbox", "--listen", "0.0.0.0:0"}, "only on loopback"},
		"not a URL":     {[]string{"--public-url", "mcp.example.com"}, "https://mcp.example.com"},
		"not an origin": {[]string{"--origin", "*"}, "is not an origin"},
		"no source":     {[]string{"--deploy", "./nowhere"}, "no folder or archive"},
	} {
		t.Run(name, func(t *testing.T) {
			r := slipway(t, []string{"SLIPWAY_DATA=" + t.TempDir(), "SLIPWAY_LISTEN=127.0.0.1:0"}, append([]string{"up"}, c.args...)...)
			equal(t, r.code, 1)
			contains(t, r.stderr, c.want)
		})
	}
	contains(t, running.fail(t, "login", running.URL, "--data", running.data), "operator's token would be lost")
	running.run(t, "ls")
}

func TestHealthIsOpen(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/healthz", "/readyz"} {
		code, _ := shared.get(t, path, "")
		equal(t, code, http.StatusOK)
	}
}
