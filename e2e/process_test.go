//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
)

// process is a `slipway up`, or a whole cluster. It may be started again on the same data and port.
type process struct {
	platform
	data       string
	env, flags []string

	cmd     *exec.Cmd
	stdout  *bufio.Reader
	cluster *clustertest.Cluster // its processes have their data folders in data
}

// onCluster reports whether the suite is to run against clusters, as by make test-cluster.
func onCluster() bool { return os.Getenv("TEST_CLUSTER") != "" }

// up starts a platform for one test. Each setting is a --flag=value or a VARIABLE=value.
func up(t *testing.T, settings ...string) *process {
	t.Helper()
	return launch(t, onCluster(), settings)
}

// upAlone is for tests of what only `slipway up` has: its output, its one process, its listeners or its data folder.
func upAlone(t *testing.T, settings ...string) *process {
	t.Helper()
	return launch(t, false, settings)
}

func launch(t *testing.T, clustered bool, settings []string) *process {
	t.Helper()
	p := &process{data: filepath.Join(t.TempDir(), "data"), env: []string{"SLIPWAY_GITHUB_API_URL=" + github.URL, "SLIPWAY_NODE_MIRROR=" + github.URL}}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "--") {
			p.flags = append(p.flags, setting)
		} else {
			p.env = append(p.env, setting)
		}
	}
	p.env = withQuickPip(p.env)
	if clustered {
		check(t, p.becomeCluster())
		t.Cleanup(func() { _ = p.cluster.Stop() }) // if it does not start
	}
	check(t, p.start())
	t.Cleanup(func() {
		if err := p.stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the platform's warnings:\n%s", p.warnings())
		}
	})
	return p
}

func (p *process) becomeCluster() error {
	nats, err := natsServer()
	if err == nil {
		p.cluster, err = clustertest.New(clustertest.Config{Dir: p.data, Slipway: binary, NATS: nats, Env: environment(p.env...), Flags: p.flags})
	}
	return err
}

func (p *process) start() error {
	if p.cluster != nil {
		err := p.cluster.Start()
		p.platform = platform{p.cluster.URL, p.cluster.Token}
		return err
	}
	log, err := os.OpenFile(p.data+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	listen := "127.0.0.1:0"
	if p.URL != "" {
		listen = strings.TrimPrefix(p.URL, "http://")
	}
	p.cmd = exec.Command(binary, append([]string{"up", "--json", "--data", p.data, "--listen", listen}, p.flags...)...)
	p.cmd.Env, p.cmd.Stderr = environment(p.env...), log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	p.stdout = bufio.NewReader(stdout)
	if _, err := p.line(); err != nil {
		return fmt.Errorf("slipway up did not start: %w\n%s", p.cmd.Wait(), p.log())
	}
	login, err := os.ReadFile(filepath.Join(p.data, "client.json"))
	return errors.Join(err, json.Unmarshal(login, &p.platform))
}

// line is the next that it prints on stdout.
func (p *process) line() (string, error) {
	defer p.killAfter(patience).Stop()
	return p.stdout.ReadString('\n')
}

// stop fails unless the process exits 0, or had been waited for already.
func (p *process) stop() error {
	if p.cluster != nil {
		return p.cluster.Stop()
	}
	if p.cmd.ProcessState != nil {
		return nil
	}
	defer p.killAfter(patience).Stop()
	if err := errors.Join(p.cmd.Process.Signal(syscall.SIGTERM), p.cmd.Wait()); err != nil {
		return fmt.Errorf("slipway up did not stop cleanly: %w\n%s", err, p.warnings())
	}
	return nil
}

// kill is kill -9.
func (p *process) kill() {
	if p.cluster != nil {
		for _, each := range p.cluster.Processes {
			each.Kill()
		}
		return
	}
	_, _ = p.cmd.Process.Kill(), p.cmd.Wait()
}

func (p *process) killAfter(d time.Duration) *time.Timer {
	running := p.cmd.Process
	return time.AfterFunc(d, func() { _ = running.Kill() })
}

func (p *process) log() string {
	if p.cluster != nil {
		return p.cluster.Log()
	}
	text, _ := os.ReadFile(p.data + ".log")
	return string(text)
}

func (p *process) warnings() string {
	return strings.Join(slices.DeleteFunc(strings.Split(p.log(), "\n"), func(line string) bool {
		return strings.Contains(line, `"level":"INFO"`) || strings.Contains(line, `"level":"DEBUG"`)
	}), "\n")
}

// folders returns the data folder of each process.
func (p *process) folders() (all []string) {
	if p.cluster == nil {
		return []string{p.data}
	}
	for _, each := range p.cluster.Processes {
		all = append(all, each.Data)
	}
	return all
}

func (p *process) pids() (all []int) {
	if p.cluster == nil {
		return []int{p.cmd.Process.Pid}
	}
	for _, each := range p.cluster.Processes {
		all = append(all, each.PID())
	}
	return all
}

// stored returns the paths that match a pattern in any data folder.
func (p *process) stored(pattern string) (paths []string) {
	for _, dir := range p.folders() {
		found, _ := filepath.Glob(filepath.Join(dir, pattern))
		paths = append(paths, found...)
	}
	return paths
}

// mounted counts the processes that see a mount beneath a subfolder of any data folder.
func (p *process) mounted(subfolder string) (count int) {
	for _, dir := range p.folders() {
		count += len(processesWith("mountinfo", filepath.Join(dir, subfolder)))
	}
	return count
}

// metrics returns those of every process.
func (p *process) metrics(t *testing.T) (all string) {
	t.Helper()
	if p.cluster == nil {
		_, all = p.get(t, "/metrics", p.Token)
		return all
	}
	for _, each := range p.cluster.Processes {
		if each.Metrics != "" {
			_, text := platform{URL: "http://" + each.Metrics}.get(t, "/metrics", "")
			all += text
		}
	}
	return all
}

// needCgroups skips a test of what only cgroups can do.
func (p *process) needCgroups(t *testing.T) {
	t.Helper()
	if strings.Contains(p.log(), "no writable cgroup") {
		t.Skip("SKIPPED: this user has no writable cgroup")
	}
}

// environment is the test's own, without the settings of whoever runs it.
func environment(extra ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SLIPWAY_") || strings.HasPrefix(v, "LOG_LEVEL=") || strings.HasPrefix(v, "MCP_USE_TMPFS=")
	}), extra...)
}

// processesWith lists the processes of this machine whose file in /proc, such as cmdline or mountinfo, holds a text.
func processesWith(file, text string) []string {
	all, _ := filepath.Glob("/proc/[0-9]*/" + file)
	return slices.DeleteFunc(all, func(path string) bool {
		content, _ := os.ReadFile(path)
		return !strings.Contains(string(content), text)
	})
}
